// Draws a token for each row of logits, as a rollout does, then scores it as a trainer does.
#include <rollmark/rollmark.h>

#include <cmath>
#include <iostream>
#include <vector>

int main() {
  using rollmark::DType;
  using rollmark::TensorView;
  constexpr int64_t kRows = 4;
  constexpr int64_t kVocab = 50257;
  constexpr double kTemperature = 0.8;

  std::vector<float> values(kRows * kVocab);
  for (size_t i = 0; i < values.size(); ++i) values[i] = 8 * std::sin(static_cast<float>(i));
  std::vector<int64_t> drawn(kRows);
  std::vector<float> filtered(kRows);
  std::vector<float> rollout(kRows);
  std::vector<float> trainer(kRows);

  const auto logits = TensorView::dense(values.data(), DType::kFloat32, {kRows, kVocab});
  const auto tokens = TensorView::dense(drawn.data(), DType::kInt64, {kRows});
  const auto per_row = [&](std::vector<float>& buffer) {
    return TensorView::dense(buffer.data(), DType::kFloat32, {kRows});
  };

  rollmark::SampleOptions sampling;
  sampling.temperature = kTemperature;
  sampling.top_p = 0.9;
  sampling.offset = 0;  // The decode step.
  rollmark::sample(logits, {tokens, per_row(filtered), per_row(rollout)}, sampling);

  rollmark::LogpOptions scoring;
  scoring.temperature = kTemperature;
  rollmark::selected_logp(logits, tokens, {per_row(trainer)}, scoring);

  for (int64_t row = 0; row < kRows; ++row) {
    std::cout << "token " << drawn[row] << ", logp " << trainer[row] << '\n';
  }
  const bool agree = rollout == trainer;
  std::cout << (agree ? "Rollout and trainer agree exactly.\n" : "They differ.\n");
  return agree ? 0 : 1;
}
