#include "kernels/logits.h"

#include <algorithm>
#include <random>

#include "reference/convert.h"

namespace rollmark::test {
namespace {

// `place` runs from 0 at the first column to 1 at the last.
double make_logit(Pattern pattern, double normal, double uniform, double place) {
  switch (pattern) {
    case Pattern::kFlat:
      return normal;
    case Pattern::kPeaked:
      return normal - 1.5 * std::log1p(-uniform);
    case Pattern::kTied:
      return std::round(normal);
    case Pattern::kAscending:
      return 12 * place - 6;
    case Pattern::kDescending:
      return 6 - 12 * place;
    case Pattern::kSparse:
      return place == 1 || (place > 0.5 && uniform < 0.02) ? 2 * normal : -kInf;
    case Pattern::kNarrow:
      return 100 + 0.01 * normal;
    case Pattern::kTiny:
      return 1e-30 * normal;
    case Pattern::kZeros:
      return uniform < 0.1 ? -1 : std::copysign(0.0, normal);
    case Pattern::kNegative:
      break;
  }
  return 3 * normal - 300;
}

std::shared_ptr<const std::vector<Row>> rounded(DType dtype, std::vector<Row> rows) {
  for (Row& row : rows) {
    for (double& logit : row) logit = reference::round_to(dtype, logit);
  }
  return std::make_shared<const std::vector<Row>>(std::move(rows));
}

Bytes encoded(DType dtype, const std::vector<Row>& rows) {
  Bytes all;
  for (const Row& row : rows) {
    const Bytes bytes = reference::from_doubles(row, dtype);
    all.insert(all.end(), bytes.begin(), bytes.end());
  }
  return all;
}

// Seeds and random words need all 64 bits, which a double cannot carry.
Bytes encoded(DType dtype, const std::vector<int64_t>& values) {
  if (dtype != DType::kInt64) {
    return reference::from_doubles(Row(values.begin(), values.end()), dtype);
  }
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

}  // namespace

std::string_view to_string(Pattern pattern) {
  constexpr std::array kNames{"flat",   "peaked", "tied", "ascending", "descending",
                              "sparse", "narrow", "tiny", "zeros",     "negative"};
  return kNames.at(static_cast<size_t>(pattern));
}

Row make_row(Pattern pattern, int64_t columns, uint64_t seed) {
  std::mt19937_64 random(seed * kPatterns + static_cast<uint64_t>(pattern));
  std::normal_distribution<double> normal;
  Row row(columns);
  for (int64_t i = 0; i < columns; ++i) {
    const double uniform = static_cast<double>(random() >> 11) * 0x1p-53;
    const double place = static_cast<double>(i + 1) / static_cast<double>(columns);
    row[i] = make_logit(pattern, normal(random), uniform, place);
  }
  return row;
}

std::vector<Row> pattern_rows(int64_t columns, int count) {
  std::vector<Row> rows(count);
  for (int i = 0; i < count; ++i) rows[i] = make_row(static_cast<Pattern>(i), columns);
  return rows;
}

std::vector<int64_t> spread_ids(int64_t columns, int64_t count) {
  std::vector<int64_t> ids(count);
  // The sparse pattern gets the last column, which is the one that it is sure to have.
  for (int64_t i = 0; i < count; ++i) ids[i] = i % 5 == 0 ? columns - 1 : (i - 1) * 7919 % columns;
  return ids;
}

Logits::Logits(DType dtype, std::vector<Row> rows, const std::optional<Layout>& layout)
    : values_(rounded(dtype, std::move(rows))),
      tensor_(DeviceTensor::input(
          dtype, layout.value_or(Layout::dense(std::ssize(*values_), std::ssize(values_->front()))),
          encoded(dtype, *values_))),
      view(tensor_.view()) {}

Logits Logits::first(int64_t rows) const {
  Logits part = *this;
  part.view.shape[0] = rows;
  return part;
}

int64_t Logits::rows() const { return view.elements() / columns(); }

std::span<const double> Logits::row(int64_t index, std::optional<int64_t> vocab_size) const {
  return std::span(cyclic(*values_, index)).first(vocab_size.value_or(columns()));
}

Operands::Operands(const Logits& logits, const OperandStyle& style) : style_(style) {
  // A last dimension of 1 makes each value a row of its own, so that a short list can repeat.
  layout_.shape.assign(logits.view.shape.begin(), logits.view.shape.begin() + logits.view.rank);
  layout_.shape.back() = 1;
  layout_.strides = layout_.shape;
  int64_t stride = style.stride;
  for (int dim = logits.view.rank - 2; dim >= 0; --dim) {
    layout_.strides[dim] = stride;
    stride *= layout_.shape[dim] + (style.stride == 1 ? 0 : 1);
  }
}

TensorView Operands::integers(const std::vector<int64_t>& values) {
  return upload(style_.integers, encoded(style_.integers, values));
}

TensorView Operands::flags(const std::vector<int64_t>& values) {
  return upload(style_.flags, encoded(style_.flags, values));
}

TensorView Operands::reals(const std::vector<double>& values) {
  return upload(style_.reals, reference::from_doubles(values, style_.reals));
}

TensorView Operands::upload(DType dtype, const Bytes& values) {
  TensorView view = tensors_.emplace_back(DeviceTensor::input(dtype, layout_, values)).view();
  --view.rank;
  return view;
}

DeviceTensor output_buffer(DType dtype, int64_t count) {
  return DeviceTensor::output(dtype, {{count}, {1}});
}

}  // namespace rollmark::test
