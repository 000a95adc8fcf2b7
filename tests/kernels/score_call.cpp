#include "kernels/score_call.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/workspace.h"
#include "reference/convert.h"

namespace rollmark::test {
namespace {

Row values_of(const DeviceTensor& tensor) {
  return reference::to_doubles(tensor.read().data(), tensor.view().dtype, tensor.view().elements());
}

/// `count` entries of one dimension, from `first` on.
TensorView slice(TensorView view, int dim, int64_t first, int64_t count) {
  view.data = static_cast<std::byte*>(view.data) + first * view.strides[dim] * size_of(view.dtype);
  view.shape[dim] = count;
  return view;
}

/// The operands that all shards share.
class Arguments {
 public:
  explicit Arguments(const ScoreCall& call) : call_(call), operands_(call.input, {}) {
    ids = lists(call.ids, call.several);
    options = {.temperature = operands_.reals(call.temperature),
               .softcap = call.softcap,
               .vocab_size = call.vocab_size,
               .scale = call.scale};
    if (!call.mask.empty()) options.mask = operands_.flags(call.mask);
    if (!call.support.empty()) options.support = lists(call.support, true);
    if (!call.by_entropy.empty()) upstream.entropy = operands_.reals(call.by_entropy);
    if (!call.by_logsumexp.empty()) upstream.logsumexp = operands_.reals(call.by_logsumexp);
    if (call.by_logp.empty()) return;
    Row all(call.input.rows() * call.ids_per_row());
    for (int64_t i = 0; i < std::ssize(all); ++i) all[i] = cyclic(call.by_logp, i);
    upstream.logp = upload(all, DType::kFloat32, call.ids_per_row(), call.several);
  }

  TensorView ids;
  LogpOptions options;
  LogpUpstream upstream;

 private:
  TensorView lists(const std::vector<Ids>& rows, bool keeps_dimension) {
    Row all;
    for (const Ids& row : rows) all.insert(all.end(), row.begin(), row.end());
    return upload(all, call_.integers, std::ssize(rows[0]), keeps_dimension);
  }

  TensorView upload(const Row& values, DType dtype, int64_t length, bool keeps_dimension) {
    const TensorView& input = call_.input.view;
    Layout layout{{input.shape.begin(), input.shape.begin() + input.rank}, {}};
    layout.shape.back() = length;
    layout.strides = layout.shape;
    for (int64_t dim = input.rank - 1, stride = call_.reversed_lists ? -2 : 1; dim >= 0; --dim) {
      layout.strides[dim] = std::exchange(stride, stride * layout.shape[dim]);
    }
    kept_.push_back(DeviceTensor::input(dtype, layout, reference::from_doubles(values, dtype)));
    TensorView view = kept_.back().view();
    if (!keeps_dimension) --view.rank;
    return view;
  }

  const ScoreCall& call_;
  Operands operands_;
  std::vector<DeviceTensor> kept_;
};

/// Both passes on some of the columns. Shards run one after another, so each forward pass is
/// repeated until it has been told what the others found.
class Shard : Shards {
 public:
  Shard(const ScoreCall& call, const Arguments& arguments, int64_t first, int64_t end)
      : call_(call), arguments_(arguments), first_(first), count_(end - first) {
    const int64_t ids = call.ids_per_row();
    const int64_t width = call.support.empty() ? ids : std::ssize(call.support[0]);
    if (call.several || !call.support.empty()) {
      gathered_ = buffer(DType::kFloat32, 2 * width);
      out_.gathered = {gathered_->view(), buffer(DType::kInt32, width + ids + 1).view()};
    }
    out_.logp = buffer(DType::kFloat32, ids).view();
    if (call.statistics || call.support.empty()) {
      summary_ = buffer(DType::kFloat32, kSummaryFloats);
      out_.summary = summary_->view();
    }
    if (!call.statistics) return;
    for (auto* field : {&out_.entropy, &out_.logsumexp, &out_.log_sum_sq_probs, &out_.mean_logit}) {
      *field = buffer(DType::kFloat32, 1).view();
    }
    out_.top_token = buffer(DType::kInt64, 1).view();
  }

  void forward(ScoreResult& result) {
    const Execution execution{.threads = call_.threads};
    if (call_.weight) {
      make_cache();
      const LinearPlan plan = plan_linear_score(head(), arguments_.ids, out_, options(), cache_);
      const Workspace workspace(plan, call_.least_workspace);
      linear_score(head(), arguments_.ids, out_, workspace.span(), options(), execution, cache_);
      workspace.check_guard();
      result.forward_path = plan.path;
    } else {
      score(logits(), arguments_.ids, out_, options(), execution);
    }
    result.logp = read<float>(out_.logp);
    if (!call_.shard_ends.empty()) return;
    result.entropy = read<float>(out_.entropy);
    result.logsumexp = read<float>(out_.logsumexp);
    result.log_sum_sq_probs = read<float>(out_.log_sum_sq_probs);
    result.mean_logit = read<float>(out_.mean_logit);
    result.top_token = read<int64_t>(out_.top_token);
  }

  void backward_to_logits(const TensorView& all) {
    const Workspace workspace(plan_score_backward(logits(), arguments_.ids, options()));
    score_backward(logits(), arguments_.ids, {out_.summary, out_.gathered}, arguments_.upstream,
                   slice(all, all.rank - 1, first_, count_), workspace.span(), options(),
                   {.threads = call_.threads});
    workspace.check_guard();
    for (const DeviceTensor& tensor : buffers_) tensor.read();  // Checks its guards.
  }

  /// Adds this shard's part to the result.
  void backward_to_head(ScoreResult& result) {
    const auto gradient = [](const Logits& of, int64_t count) {
      return output_buffer(of.view.dtype, count);
    };
    const DeviceTensor hidden = gradient(call_.input, call_.input.view.elements());
    const DeviceTensor weight = gradient(*call_.weight, count_ * call_.input.columns());
    const DeviceTensor bias = gradient(call_.bias.value_or(call_.input), count_);
    LinearGradients gradients{hidden.view()};
    if (call_.trains_weight) gradients.weight = weight.view();
    if (call_.trains_weight && call_.bias) gradients.bias = bias.view();

    const LinearPlan plan = plan_linear_score_backward(head(), arguments_.ids, arguments_.upstream,
                                                       gradients, options(), cache_);
    const Workspace workspace(plan, call_.least_workspace);
    linear_score_backward(head(), arguments_.ids, {out_.summary, out_.gathered},
                          arguments_.upstream, gradients, workspace.span(), options(),
                          {.threads = call_.threads}, cache_);
    workspace.check_guard();
    for (const DeviceTensor& tensor : buffers_) tensor.read();
    result.backward_path = plan.path;
    const Row part = values_of(hidden);
    result.grad_input.resize(part.size());
    for (size_t i = 0; i < part.size(); ++i) result.grad_input[i] += part[i];
    if (gradients.weight) std::ranges::copy(values_of(weight), back_inserter(result.grad_weight));
    if (gradients.bias) std::ranges::copy(values_of(bias), back_inserter(result.grad_bias));
  }

  std::vector<float> own_gathered;
  std::vector<float> all_gathered;
  std::vector<RowSummary> own_summary;
  std::vector<RowSummary> all_summary;

 private:
  void sum_gathered() override { exchange(*gathered_, own_gathered, all_gathered); }
  void merge_summary() override { exchange(*summary_, own_summary, all_summary); }

  template <class T>
  static void exchange(const DeviceTensor& tensor, std::vector<T>& own, const std::vector<T>& all) {
    own = tensor.read_as<T>();
    if (!all.empty()) runtime().copy(tensor.view().data, all.data(), all.size() * sizeof(T));
  }

  DeviceTensor buffer(DType dtype, int64_t per_row) {
    return buffers_.emplace_back(output_buffer(dtype, call_.input.rows() * per_row));
  }

  template <class T>
  std::vector<T> read(const std::optional<TensorView>& view) const {
    for (const DeviceTensor& tensor : buffers_) {
      if (view && tensor.view().data == view->data) return tensor.read_as<T>();
    }
    return {};
  }

  LogpOptions options() {
    LogpOptions options = arguments_.options;
    if (call_.shard_ends.empty()) return options;
    options.vocab_start = first_;
    options.shards = this;
    return options;
  }

  TensorView logits() const {
    return slice(call_.input.view, call_.input.view.rank - 1, first_, count_);
  }

  LinearInputs head() const {
    LinearInputs inputs{call_.input.view, slice(call_.weight->view, 0, first_, count_)};
    if (!call_.bias) return inputs;
    const TensorView row = slice(call_.bias->view, 1, first_, count_);
    inputs.bias = TensorView{row.data, row.dtype, row.device, 1, {count_}, {row.strides[1]}};
    return inputs;
  }

  void make_cache() {
    if (!call_.support.empty() || !call_.shard_ends.empty()) return;
    const LinearCachePlan plan = plan_linear_cache(head(), {.weight = call_.trains_weight,
                                                            .entropy = !call_.by_entropy.empty(),
                                                            .cache_bytes = call_.cache_bytes,
                                                            .can_lend = false});
    cache_ = {.complement = buffer(DType::kFloat32, 1).view(), .frozen = plan.frozen};
    if (plan.bytes == 0) return;
    void* memory = buffers_.emplace_back(output_buffer(DType::kBool, plan.bytes)).view().data;
    cache_.memory = {static_cast<std::byte*>(memory), static_cast<size_t>(plan.bytes)};
  }

  const ScoreCall& call_;
  const Arguments& arguments_;
  int64_t first_;
  int64_t count_;
  std::vector<DeviceTensor> buffers_;
  std::optional<DeviceTensor> gathered_;
  std::optional<DeviceTensor> summary_;
  LogpOutputs out_;
  LinearCache cache_;
};

void sum_gathered(std::vector<Shard>& shards) {
  std::vector<float> sum(shards[0].own_gathered.size());
  for (const Shard& shard : shards) {
    for (size_t i = 0; i < sum.size(); ++i) sum[i] += shard.own_gathered[i];
  }
  for (Shard& shard : shards) shard.all_gathered = sum;
}

/// As docs/cpp-api.md says.
void merge_summaries(const ScoreCall& call, std::vector<Shard>& shards) {
  std::vector<RowSummary> merged(shards[0].own_summary.size(), {-kInfinity, 0, 0, kNaN});
  for (int64_t row = 0; row < std::ssize(merged); ++row) {
    RowSummary& all = merged[row];
    for (const Shard& shard : shards) all.max = std::max(all.max, shard.own_summary[row].max);
    for (const Shard& shard : shards) {
      const RowSummary& own = shard.own_summary[row];
      if (!std::isnan(own.selected)) all.selected = own.selected;
      if (own.sum == 0) continue;
      const double shift = (own.max - all.max) * call.scale / cyclic(call.temperature, row);
      all.sum += static_cast<float>(std::exp(shift) * own.sum);
      all.weighted += static_cast<float>(std::exp(shift) * (own.weighted + shift * own.sum));
    }
  }
  for (Shard& shard : shards) shard.all_summary = merged;
}

}  // namespace

ScoreResult run(const ScoreCall& call) {
  const Arguments arguments(call);
  std::vector<Shard> shards;
  shards.reserve(call.shard_ends.size() + 1);
  int64_t first = 0;
  for (const int64_t end : call.shard_ends) {
    shards.emplace_back(call, arguments, std::exchange(first, end), end);
  }
  shards.emplace_back(call, arguments, first, call.columns());

  ScoreResult result;
  const auto forward = [&] {
    for (Shard& shard : shards) shard.forward(result);
  };
  forward();
  if (shards.size() > 1) {
    sum_gathered(shards);
    forward();
    merge_summaries(call, shards);
    forward();
  }
  if (call.weight) {
    for (Shard& shard : shards) shard.backward_to_head(result);
    return result;
  }
  const TensorView& logits = call.input.view;
  const DeviceTensor gradient =
      call.in_place ? call.input.tensor() : output_buffer(logits.dtype, logits.elements());
  const TensorView view =
      call.in_place ? logits
                    : TensorView::dense(gradient.view().data, logits.dtype,
                                        std::span(logits.shape).first(logits.rank), device());
  for (Shard& shard : shards) shard.backward_to_logits(view);
  result.grad_input = values_of(gradient);
  return result;
}

}  // namespace rollmark::test
