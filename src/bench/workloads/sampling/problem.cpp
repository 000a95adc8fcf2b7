#include "bench/workloads/sampling/problem.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/integers.h"
#include "bench/sizes.h"
#include "bench/workloads/logp/problem.h"
#include "bench/workloads/sampling/statistics.h"
#include "records/error_bounds.h"
#include "reference/convert.h"
#include "reference/logp.h"

namespace rollmark::bench {
namespace {

constexpr int kToken = 0;
constexpr int kLogp = 1;
constexpr int kUnfilteredLogp = 2;

/// Logits that differ may be equal once a soft cap has been applied in float32.
constexpr double kCapRounding = 0x1p-21;
/// The relative error of a logit that was summed in float32.
constexpr double kSumRounding = 0x1p-14;

constexpr int64_t kSmallVocab = 128;
constexpr int64_t kMostSmallDraws = 16384;
constexpr int64_t kFewestSmallDraws = 16;

/// The limits on a test of frequencies at the case's own shape.
struct Effort {
  int64_t draws;
  int64_t calls;
  int64_t input_bytes;  ///< Over all the calls.
};
constexpr Effort kOnCpu{512, 128, int64_t{1} << 26};
constexpr Effort kOnGpu{2048, 256, int64_t{1} << 37};

int64_t whole(const Case& of, std::string_view name) {
  return static_cast<int64_t>(number(of, name));
}

int64_t checked_token(double token, int64_t vocab) {
  if (token < 0 || token >= static_cast<double>(vocab)) {
    throw WrongAnswer(fmt::format("gave token {}, which is outside the vocabulary", token));
  }
  return static_cast<int64_t>(token);
}

void append_tokens(const Evidence& evidence, int64_t vocab, std::vector<int64_t>& tokens) {
  const Reader& drawn = evidence.outputs[kToken];
  for (const double token : drawn.written(0, drawn.elements())) {
    tokens.push_back(checked_token(token, vocab));
  }
}

/// A row's list of ids, without the -1 that fill its end.
std::vector<int64_t> listed(const Row& row, int which, int64_t vocab) {
  const Reader& list = row.output(which);
  std::vector<double> values = list.written(row.index() * list.width(), list.width());
  while (!values.empty() && values.back() == -1) values.pop_back();
  std::vector<int64_t> ids;
  ids.reserve(values.size());
  for (const double id : values) ids.push_back(checked_token(id, vocab));
  return ids;
}

}  // namespace

/// A small problem whose many rows all hold one design.
class SamplingProblem::Frequencies : public Problem {
 public:
  Frequencies(std::unique_ptr<SamplingProblem> small, Design design)
      : small_(std::move(small)), design_(std::move(design)) {
    inputs = small_->inputs;
    outputs = small_->outputs;
    rows = small_->rows;
  }

  void check(Row& /*row*/) const override {}

  void check_whole(const Evidence& evidence) const override {
    std::vector<int64_t> tokens;
    append_tokens(evidence, small_->vocab_, tokens);
    small_->check_draws_from(design_, tokens);
  }

  Work fused(Rig& rig, Views in, Views out) const override { return small_->fused(rig, in, out); }

 private:
  std::unique_ptr<SamplingProblem> small_;
  Design design_;
};

SamplingProblem::SamplingProblem(const Case& of, std::vector<Input> operands)
    : of_(of),
      ours_(of.provider == kFused),
      vocab_(of.shape.at("vocab")),
      top_n_(whole(of, "top_n")),
      scaling_(scaling_of(of)),
      settings_{number(of, "temperature"), whole(of, "top_k"), number(of, "top_p"),
                number(of, "min_p"), whole(of, "support")},
      temperature_(settings_.temperature == 0 ? 1 : settings_.temperature) {
  rows = of.shape.at("batch");
  inputs = std::move(operands);
  const auto add = [&](const char* name, DType dtype, std::vector<int64_t> shape) {
    outputs.push_back({name, dtype, std::move(shape), !ours_});
    return static_cast<int>(outputs.size()) - 1;
  };
  add("token", DType::kInt64, {rows});
  if (ours_) {  // Our kernel is measured doing all that a rollout needs.
    inputs.push_back(
        {"seeds", DType::kInt64, {rows}, {.kind = Distribution::Kind::kIds, .bound = INT64_MAX}});
    add("logp", DType::kFloat32, {rows});
    add("unfiltered_logp", DType::kFloat32, {rows});
  }
  if (settings_.support > 0) {
    support_ = add("support", DType::kInt32, {rows, settings_.support});
    if (ours_) add("support_size", DType::kInt32, {rows});
  }
  if (top_n_ > 0) {
    top_tokens_ = add("top_tokens", DType::kInt64, {rows, top_n_});
    add("top_logp", DType::kFloat32, {rows, top_n_});
  }
}

SampleOptions SamplingProblem::options(Views in) const {
  return {.temperature = settings_.temperature,
          .top_k = settings_.top_k,
          .top_p = settings_.top_p,
          .min_p = settings_.min_p,
          .seed = in.back(),
          .offset = int64_t{0},
          .softcap = scaling_.softcap,
          .scale = scaling_.scale,
          .max_support = settings_.support,
          .top_n = top_n_};
}

SampleOutputs SamplingProblem::written(Views out) const {
  SampleOutputs all{out[kToken], out[kLogp], out[kUnfilteredLogp]};
  if (settings_.support > 0) {
    all.support = out[support_];
    all.support_size = out[support_ + 1];
  }
  if (top_n_ > 0) {
    all.top_tokens = out[top_tokens_];
    all.top_logp = out[top_tokens_ + 1];
  }
  return all;
}

void SamplingProblem::check(Row& row) const {
  const auto* known = std::any_cast<KnownLogits>(&row.expected());
  const std::vector<double> logits =
      capped(known != nullptr ? known->at(row.index()) : row.input(0).line(row.index()));
  const int64_t token = checked_token(row.result(kToken), vocab_);
  if (settings_.temperature == 0) {
    check_greedy(row, logits, token);
  } else {
    check_random(row, logits, token);
  }
  if (!ours_ && top_n_ == 0) return;
  const std::vector<double> logps = reference::log_softmax(logits, {.temperature = temperature_});
  if (ours_) {
    row.expect_near(kUnfilteredLogp, row.result(kUnfilteredLogp), logps[token],
                    logp_bound(logps[token]));
  }
  if (top_n_ > 0) check_top(row, logits, logps);
}

void SamplingProblem::check_greedy(Row& row, std::span<const double> logits, int64_t token) const {
  const auto largest = std::ranges::max_element(logits);
  const bool exact = !computes_logits() && !scaling_.softcap;
  const double rounding = exact ? 0 : leeway(logits).rounding;
  const bool must_be_first = ours_ && exact;
  if (must_be_first ? token != largest - logits.begin()
                    : logits[token] < *largest - rounding * std::abs(*largest)) {
    throw WrongAnswer(fmt::format("drew token {}, which is outside the allowed set", token));
  }
  if (ours_) row.expect_near(kLogp, row.result(kLogp), 0, logp_bound(0));
  if (settings_.support == 0) return;
  if (listed(row, support_, vocab_) != std::vector{token} ||
      (ours_ && row.result(support_ + 1) != 1)) {
    throw WrongAnswer("gave a wrong support: at temperature 0 it is the token alone");
  }
}

void SamplingProblem::check_random(Row& row, std::span<const double> logits, int64_t token) const {
  const AllowedDraws allowed(logits, settings_, leeway(logits));
  allowed.check_token(token);
  const auto expect_logp = [&](double expected) {
    row.expect_near(kLogp, row.result(kLogp), expected, logp_bound(expected));
  };
  if (settings_.support == 0) {
    if (ours_) expect_logp(allowed.nearest_logp(logits[token], row.result(kLogp)));
    return;
  }
  const std::vector<int64_t> ids = listed(row, support_, vocab_);
  allowed.check_support(ids);
  const int64_t place = std::ranges::find(ids, token) - ids.begin();
  if (place == std::ssize(ids)) {
    throw WrongAnswer(fmt::format("drew token {}, which is outside its own support", token));
  }
  if (!ours_) return;
  allowed.check_support_size(static_cast<int64_t>(row.result(support_ + 1)));
  std::vector<double> kept;
  kept.reserve(ids.size());
  for (const int64_t id : ids) kept.push_back(logits[id]);
  expect_logp(reference::log_softmax(kept, {.temperature = settings_.temperature})[place]);
}

// These errors are left out of max_error, since a low temperature makes them as large as it likes.
void SamplingProblem::check_top(const Row& row, std::span<const double> logits,
                                std::span<const double> logps) const {
  const std::vector<int64_t> ids = listed(row, top_tokens_, vocab_);
  if (std::ssize(ids) != std::min(top_n_, vocab_)) {
    throw WrongAnswer(fmt::format("gave a wrong top n: it has {} ids", ids.size()));
  }
  const Leeway room = leeway(logits);
  check_ranking("top n", ids, logits, room, temperature_);
  const std::vector<double> got =
      row.output(top_tokens_ + 1).written(row.index() * top_n_, std::ssize(ids));
  for (size_t place = 0; place < ids.size(); ++place) {
    const double expected = logps[ids[place]];
    const double rounded = room.error_of(logits[ids[0]], temperature_) +
                           room.error_of(logits[ids[place]], temperature_);
    if (std::abs(got[place] - expected) <= logp_bound(expected) + rounded / temperature_) continue;
    throw WrongAnswer(fmt::format("gave a wrong top_logp in row {}: {:.6g} instead of {:.6g}",
                                  row.index(), got[place], expected));
  }
}

std::vector<Challenge> SamplingProblem::challenges(std::span<const Reader> given,
                                                   uint64_t seed) const {
  std::vector<Challenge> all;
  std::vector<Design> certain = certain_designs(vocab_, design_unit());
  all.reserve(certain.size() + 3);
  for (const Design& design : certain) all.push_back(certain_challenge(design, 0));
  certain[0].about = "other logits than the rows before it";
  if (rows > 1) all.push_back(certain_challenge(certain[0], rows - 1));
  if (settings_.temperature == 0) return all;

  const Effort most = given[0].device().kind == DeviceKind::kCpu ? kOnCpu : kOnGpu;
  const int64_t calls = std::max<int64_t>(
      std::min({ceil_div(most.draws, rows), most.calls, most.input_bytes / input_bytes()}), 2);
  for (const Design& design : random_designs(vocab_, design_unit(), settings_.top_k, seed)) {
    const Distribution seeds{.seed = seed, .stream = all.size(), .bound = int64_t{1} << 53};
    all.push_back(random_challenge(design, calls, seeds));
  }
  return all;
}

Challenge SamplingProblem::certain_challenge(const Design& design, int64_t first_row) const {
  return {.patches = patches_for(design, first_row),
          .rows = {{rows - 1, design.about}},
          .expect = [this, design](const Evidence&, std::span<const int64_t>) {
            return std::any(KnownLogits{{rows - 1, logits_of(design)}});
          }};
}

Challenge SamplingProblem::random_challenge(const Design& design, int64_t calls,
                                            const Distribution& seeds) const {
  Challenge challenge{.patches = patches_for(design, 0), .calls = calls};
  const auto tokens = std::make_shared<std::vector<int64_t>>();
  challenge.check = [this, design, calls, tokens](const Evidence& evidence, int64_t call) {
    append_tokens(evidence, vocab_, *tokens);
    if (call == calls - 1) check_draws_from(design, *tokens);
  };
  if (!ours_) return challenge;
  challenge.vary = [this, seeds](int64_t call) {
    Patch patch{static_cast<int>(inputs.size()) - 1, 0, std::vector<double>(rows)};
    for (int64_t i = 0; i < rows; ++i)
      patch.values[i] = static_cast<double>(seeds.id(call * rows + i));
    return std::vector{patch};
  };
  return challenge;
}

// Short rows allow far more draws, and so show smaller errors.
std::vector<std::unique_ptr<Problem>> SamplingProblem::companions(uint64_t seed) const {
  std::vector<std::unique_ptr<Problem>> all;
  if (settings_.temperature == 0) return all;
  const int64_t vocab =
      std::min(vocab_, std::max(kSmallVocab, 2 * std::min(settings_.top_k, vocab_)));
  Case shrunk = of_;
  shrunk.shape["vocab"] = vocab;
  shrunk.shape["batch"] =
      std::clamp(kMostSmallDraws * kSmallVocab / std::max(vocab, settings_.support),
                 kFewestSmallDraws, kMostSmallDraws);
  for (const Design& design : random_designs(vocab, design_unit(), settings_.top_k, seed)) {
    all.push_back(std::make_unique<Frequencies>(repeating(shrunk, design.row(vocab)), design));
  }
  return all;
}

void SamplingProblem::check_draws_from(const Design& design,
                                       std::span<const int64_t> tokens) const {
  const std::vector<double> logits = capped(logits_of(design));
  Leeway room = leeway(logits);
  if (ours_ && !scaling_.softcap) room = Leeway::ours();  // A design's logits come out exactly.
  check_draws({logits, settings_, room}, tokens, rows);
}

Leeway SamplingProblem::leeway(std::span<const double> logits) const {
  Leeway room = ours_ ? Leeway::ours() : Leeway::peer(inputs[0].dtype);
  if (scaling_.softcap) room.rounding += kCapRounding;
  if (!computes_logits()) return room;
  room.rounding = std::max(room.rounding, kSumRounding);
  // Logits that each err by up to d move a share of the mass by up to d / 2.
  room.mass += room.error_of(std::ranges::max(logits), temperature_) / temperature_ / 4;
  return room;
}

double SamplingProblem::logp_bound(double expected) const {
  const double bound =
      ours_ ? our_logp_bound(expected) : peer_logp_bound(expected, static_cast<double>(vocab_));
  return computes_logits() ? bound + kLinearLogpBound / temperature_ : bound;
}

std::vector<double> SamplingProblem::capped(std::vector<double> logits) const {
  for (double& logit : logits) logit = scaling_.capped(logit);
  return logits;
}

// Within what float16 holds.
double SamplingProblem::design_unit() const {
  return std::clamp(temperature_ / scaling_.scale, 0x1p-6, 100.0);
}

std::vector<double> SamplingProblem::logits_of(const Design& design) const {
  Design rounded = design;
  for (double& logit : rounded.bulk) logit = reference::round_to(inputs[0].dtype, logit);
  for (auto& [id, logit] : rounded.spikes) logit = reference::round_to(inputs[0].dtype, logit);
  return rounded.row(vocab_);
}

}  // namespace rollmark::bench
