#include "kernels/sample_call.h"

#include <fmt/core.h>

#include <random>

#include "backends/common/sample_args.h"

namespace rollmark::test {
namespace {

template <class T>
std::vector<T> field(const std::vector<Settings>& settings, T Settings::*member) {
  std::vector<T> values;
  values.reserve(settings.size());
  for (const Settings& row : settings) values.push_back(row.*member);
  return values;
}

PerRow<double> per_row(Operands& operands, const std::vector<double>& values) {
  if (values.size() == 1) return values[0];
  return operands.reals(values);
}

PerRow<int64_t> per_row(Operands& operands, const std::vector<int64_t>& values) {
  if (values.size() == 1) return values[0];
  return operands.integers(values);
}

// Left out of the call if it has no values.
template <class T>
class OptionalOutput {
 public:
  OptionalOutput(DType dtype, int64_t count) {
    if (count > 0) tensor_ = output_buffer(dtype, count);
  }

  std::optional<TensorView> view() const {
    return tensor_ ? std::optional(tensor_->view()) : std::nullopt;
  }
  std::vector<T> read() const { return tensor_ ? tensor_->read_as<T>() : std::vector<T>{}; }

 private:
  std::optional<DeviceTensor> tensor_;
};

int64_t offset_for(const SampleCall& call, int64_t row) {
  if (!call.offsets.empty()) return cyclic(call.offsets, row);
  uint32_t hash = 0;
  uint32_t column = 0;
  for (const double logit : call.logits.row(row, call.vocab_size)) {
    hash += hash_term(static_cast<float>(logit), column++);
  }
  return hash;
}

}  // namespace

std::vector<Scored> scored_ids(const SampleResult& result) {
  std::vector<Scored> all{{"unfiltered_logp", result.token, result.unfiltered_logp}};
  const size_t top_n = result.top_tokens.size() / result.token.size();
  for (size_t place = 0; place < top_n; ++place) {
    Scored& scored = all.emplace_back(fmt::format("top_logp {}", place));
    for (size_t i = place; i < result.top_tokens.size(); i += top_n) {
      scored.ids.push_back(result.top_tokens[i]);
      scored.logp.push_back(result.top_logp[i]);
    }
  }
  return all;
}

// On a GPU top-k takes a shortlist up to 256, and a guessed band up to 2048 or 4096, by the type.
// Beyond that, or on a row full of ties, it takes histograms.
std::vector<Settings> varied_settings() {
  return {{.temperature = 0},
          {},
          {.temperature = 0.7},
          {.top_k = 1},
          {.top_k = 2},
          {.top_k = 50},
          {.top_k = 200},
          {.top_k = 300},
          {.top_k = 1000},
          {.top_k = 5000},
          {.top_p = 0},
          {.top_p = 0.1},
          {.top_p = 0.9},
          {.temperature = 2, .top_k = -1, .top_p = 0.9999},
          {.min_p = 1e-3},
          {.min_p = 0.3},
          {.min_p = 1},
          {.top_k = 50, .top_p = 0.9},
          {.temperature = 0.7, .top_k = 200, .top_p = 0.95, .min_p = 0.05},
          {.temperature = 1.5, .top_k = 2000, .top_p = 0.9, .min_p = 1e-3},
          {.temperature = 1.5, .top_k = 5000, .top_p = 0.5, .min_p = 0.01},
          {.temperature = 0.8, .top_k = INT32_MAX, .top_p = 0.99, .min_p = 0.02},
          {.temperature = 0, .top_k = 50, .top_p = 0.5, .min_p = 0.5}};
}

std::vector<int64_t> random_words(int64_t count, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<int64_t> words(count);
  for (int64_t& word : words) word = static_cast<int64_t>(random());
  return words;
}

int64_t word_for(double uniform) {
  return static_cast<int64_t>(static_cast<uint64_t>(uniform * 0x1p64));
}

double uniform_for(const SampleCall& call, int64_t row) {
  const uint64_t word = call.words.empty()
                            ? random_word(cyclic(call.seeds, row), offset_for(call, row),
                                          call.seeds.size() == 1 ? row : 0)
                            : cyclic(call.words, row);
  return static_cast<double>(word) * 0x1p-64;
}

std::string describe(const SampleCall& call) {
  return fmt::format(
      "logits {}, {} settings, softcap {}, vocab_size {}, threads {}, max_support {}, top_n {}",
      describe(call.logits.view), call.settings.size() == 1 ? "scalar" : "per-row",
      call.softcap.value_or(0), call.vocab_size.value_or(call.logits.columns()), call.threads,
      call.max_support, call.top_n);
}

std::string describe(const Settings& settings) {
  return fmt::format("temperature {}, top_k {}, top_p {}, min_p {}", settings.temperature,
                     settings.top_k, settings.top_p, settings.min_p);
}

SampleOptions options_of(const SampleCall& call, Operands& operands) {
  SampleOptions options{
      .temperature = per_row(operands, field(call.settings, &Settings::temperature)),
      .top_k = per_row(operands, field(call.settings, &Settings::top_k)),
      .top_p = per_row(operands, field(call.settings, &Settings::top_p)),
      .min_p = per_row(operands, field(call.settings, &Settings::min_p)),
      .seed = per_row(operands, call.seeds),
      .softcap = call.softcap,
      .vocab_size = call.vocab_size,
      .scale = call.scale,
      .max_support = call.max_support,
      .top_n = call.top_n};
  if (!call.offsets.empty()) options.offset = per_row(operands, call.offsets);
  if (!call.words.empty()) options.random_words = operands.integers(call.words);
  return options;
}

SampleResult collect(int64_t rows, const SampleOptions& options,
                     const std::function<void(const SampleOutputs&)>& sampler) {
  const DeviceTensor token = output_buffer(DType::kInt64, rows);
  const DeviceTensor logp = output_buffer(DType::kFloat32, rows);
  const DeviceTensor unfiltered = output_buffer(DType::kFloat32, rows);
  const OptionalOutput<int32_t> support(DType::kInt32, rows * options.max_support);
  const OptionalOutput<int32_t> size(DType::kInt32, options.max_support > 0 ? rows : 0);
  const OptionalOutput<int64_t> top_tokens(DType::kInt64, rows * options.top_n);
  const OptionalOutput<float> top_logp(DType::kFloat32, rows * options.top_n);
  sampler({token.view(), logp.view(), unfiltered.view(), support.view(), size.view(),
           top_tokens.view(), top_logp.view()});
  return {token.read_as<int64_t>(), logp.read_as<float>(), unfiltered.read_as<float>(),
          support.read(),           size.read(),           top_tokens.read(),
          top_logp.read()};
}

SampleResult run(const SampleCall& call) {
  Operands operands(call.logits, call.style);
  return run(call.logits, options_of(call, operands), call.threads);
}

SampleResult run(const Logits& logits, const SampleOptions& options, int threads) {
  return collect(logits.rows(), options, [&](const SampleOutputs& out) {
    sample(logits.view, out, options, {.threads = threads});
  });
}

Fault check_bits(const SampleCall& call, const SampleResult& want) {
  const SampleResult got = run(call);
  Faults faults;
  for (int64_t row = 0; row < std::ssize(got.token); ++row) {
    const auto bits = [&](const char* name, const auto& values, const auto& others) {
      return same_bits(name, {&values[row], 1}, {&cyclic(others, row), 1});
    };
    Fault fault = bits("logp", got.logp, want.logp) +
                  bits("unfiltered_logp", got.unfiltered_logp, want.unfiltered_logp);
    if (got.token[row] != cyclic(want.token, row)) {
      fault = fmt::format("token {}, not {}", got.token[row], cyclic(want.token, row));
    }
    if (!fault.empty()) faults.add(row, describe(cyclic(call.settings, row)) + ": " + fault);
  }
  return faults.summary("sample, " + describe(call));
}

}  // namespace rollmark::test
