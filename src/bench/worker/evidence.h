#pragma once

#include <any>
#include <stdexcept>
#include <vector>

#include "bench/worker/rig.h"

namespace rollmark::bench {

/// Outputs are filled with this byte before a call. It makes a finite, absurd value in every
/// type, so an element that was never written is not mistaken for a NaN that was.
inline constexpr uint8_t kPoison = 0x7B;

/// A provider broke the rules. The message follows "The provider ".
struct WrongAnswer : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A tensor that any thread can read from the host.
class Reader {
 public:
  /// `whole` copies it all at once, which pays if much of it will be read.
  Reader(Runtime& runtime, std::string name, Buffer buffer, bool whole);

  const std::string& name() const { return name_; }
  DType dtype() const { return buffer_.view.dtype; }
  Device device() const { return buffer_.view.device; }
  int64_t elements() const { return buffer_.view.elements(); }
  /// The size of the last dimension.
  int64_t width() const { return buffer_.view.shape.at(buffer_.view.rank - 1); }
  int64_t lines() const { return elements() / width(); }
  /// Equal for inputs of the same type, shape and checksum. For one thread at a time.
  std::string fingerprint() const;

  std::vector<double> values(int64_t first, int64_t count) const;
  double at(int64_t element) const { return values(element, 1)[0]; }
  /// `count` vectors along the last dimension, from the one of this number.
  std::vector<double> line(int64_t index, int64_t count = 1) const {
    return values(index * width(), count * width());
  }

  /// The value that kPoison makes in this type.
  double poison() const;
  /// As `values`, but throws WrongAnswer for an element that is NaN or was never written.
  std::vector<double> written(int64_t first, int64_t count) const;

 private:
  Runtime& runtime_;
  std::string name_;
  Buffer buffer_;
  std::vector<std::byte> copy_;
};

/// What a call was given and what it returned, in the problem's order.
struct Evidence {
  std::vector<Reader> inputs;
  std::vector<Reader> outputs;
  std::any expected;  ///< From Problem::expect.
};

/// One row under judgement. Each `expect` throws WrongAnswer, and NaN never passes one.
class Row {
 public:
  Row(const Evidence& evidence, int64_t index) : evidence_(evidence), index_(index) {}

  int64_t index() const { return index_; }
  const Reader& input(int which) const { return evidence_.inputs.at(which); }
  const Reader& output(int which) const { return evidence_.outputs.at(which); }
  const std::any& expected() const { return evidence_.expected; }
  /// This row's element of an output that has one per row.
  double result(int which) const { return output(which).written(index_, 1)[0]; }

  /// That `got`, an element of that output, is within `bound` of `expected`.
  void expect_near(int which, double got, double expected, double bound);
  /// That a vector of the output differs from `expected` by a small share of its norm, the column
  /// `left_out` aside, and `allowance` added to that share. A norm under `least_norm` counts as
  /// that, for a vector whose terms may cancel. Returns the vector.
  std::vector<double> expect_line(int which, int64_t line, std::span<const double> expected,
                                  std::optional<int64_t> left_out = {}, double allowance = 0,
                                  double least_norm = 0);

  void note_error(double error) { max_error_ = std::max(max_error_, error); }
  double max_error() const { return max_error_; }

 private:
  const Evidence& evidence_;
  int64_t index_;
  double max_error_ = 0;
};

/// The share of its norm by which a vector of this type may be wrong.
double relative_bound(DType dtype);

/// The most by which rounding to a real type changes a value of this size.
double rounding_error(DType dtype, double value);

}  // namespace rollmark::bench
