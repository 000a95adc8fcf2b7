#include "bench/worker/evidence.h"

#include <fmt/core.h>

#include <cmath>
#include <mutex>

#include "records/error_bounds.h"
#include "reference/convert.h"

namespace rollmark::bench {

Reader::Reader(Runtime& runtime, std::string name, Buffer buffer, bool whole)
    : runtime_(runtime), name_(std::move(name)), buffer_(std::move(buffer)) {
  if (whole && buffer_.view.device.kind != DeviceKind::kCpu) {
    copy_.resize(buffer_.bytes());
    runtime_.copy(copy_.data(), buffer_.view.data, buffer_.bytes());
  }
}

std::string Reader::fingerprint() const {
  return fmt::format("{} {}x{} {:x};", to_string(dtype()), lines(), width(),
                     runtime_.checksum(buffer_.view.data, buffer_.bytes()));
}

std::vector<double> Reader::values(int64_t first, int64_t count) const {
  if (first < 0 || first + count > elements()) {
    throw std::out_of_range("a workload read past the end of " + name_);
  }
  const int64_t offset = first * size_of(dtype());
  if (!copy_.empty()) return reference::to_doubles(&copy_[offset], dtype(), count);
  const std::byte* start = static_cast<const std::byte*>(buffer_.view.data) + offset;
  if (buffer_.view.device.kind == DeviceKind::kCpu) {
    return reference::to_doubles(start, dtype(), count);
  }
  std::vector<std::byte> bytes(count * size_of(dtype()));
  {
    static std::mutex copying;
    const std::lock_guard lock(copying);
    runtime_.copy(bytes.data(), start, std::ssize(bytes));
  }
  return reference::to_doubles(bytes.data(), dtype(), count);
}

double Reader::poison() const {
  const uint64_t word = kPoison * uint64_t{0x0101010101010101};
  return reference::load(&word, dtype(), 0);
}

std::vector<double> Reader::written(int64_t first, int64_t count) const {
  std::vector<double> got = values(first, count);
  const double unwritten = poison();
  for (int64_t i = 0; i < count; ++i) {
    if (got[i] == unwritten) {
      throw WrongAnswer(fmt::format("left element {} of {} unwritten", first + i, name_));
    }
    if (std::isnan(got[i])) {
      throw WrongAnswer(fmt::format("returned NaN in element {} of {}", first + i, name_));
    }
  }
  return got;
}

void Row::expect_near(int which, double got, double expected, double bound) {
  const double error = std::abs(got - expected);
  if (!(error <= bound)) {
    throw WrongAnswer(
        fmt::format("gave a wrong {} in row {}: {:.7g}, where the reference has {:.7g} and allows "
                    "an error of {:.2g}",
                    output(which).name(), index_, got, expected, bound));
  }
  note_error(error);
}

std::vector<double> Row::expect_line(int which, int64_t line, std::span<const double> expected,
                                     std::optional<int64_t> left_out, double allowance,
                                     double least_norm) {
  const Reader& tensor = output(which);
  std::vector<double> got = tensor.written(line * tensor.width(), tensor.width());
  // What the type is too coarse to hold is no error.
  const double underflow = tensor.dtype() == DType::kFloat16 ? 0x1p-24 : 0x1p-126;
  double difference = 0;
  double norm = 0;
  for (int64_t i = 0; i < std::ssize(got); ++i) {
    if (i == left_out) continue;
    const double off = std::max(std::abs(got[i] - expected[i]) - underflow, 0.0);
    difference += off * off;
    norm += expected[i] * expected[i];
  }
  norm = std::max(norm, least_norm * least_norm);
  if (norm == 0 && difference > 0) {
    throw WrongAnswer(
        fmt::format("gave a wrong {} in row {}: it should be all zeros", tensor.name(), index_));
  }
  const double error = difference == 0 ? 0 : std::sqrt(difference / norm);
  const double bound = relative_bound(tensor.dtype()) + allowance;
  if (!(error < bound)) {
    throw WrongAnswer(
        fmt::format("gave a wrong {} in row {}: off by {:.2g} of its norm, where "
                    "the bound is {:.2g}",
                    tensor.name(), index_, error, bound));
  }
  note_error(error);
  return got;
}

double relative_bound(DType dtype) { return vector_bound(size_of(dtype) == 2); }

double rounding_error(DType dtype, double value) {
  const int digits = dtype == DType::kBFloat16 ? 8 : dtype == DType::kFloat16 ? 11 : 24;
  return value == 0 ? 0 : std::ldexp(1.0, std::ilogb(value) - digits);
}

}  // namespace rollmark::bench
