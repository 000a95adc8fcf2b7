#pragma once

#include <vector>

#include "bench/worker/challenge.h"
#include "bench/worker/evidence.h"
#include "bench/worker/floor.h"

namespace rollmark::bench {

enum class Role : uint8_t {
  kArgument,
  kKeyword,         ///< An argument that Python providers get by its name, such as a mask.
  kDifferentiated,  ///< An argument whose gradient follows the function's result as an output.
  kUpstream,        ///< No argument: the gradient that the harness drives the backward with.
};

struct Input {
  std::string name;
  DType dtype;
  std::vector<int64_t> shape;
  Distribution distribution{};  ///< The harness sets its seed and stream.
  Role role = Role::kArgument;
  std::vector<double> pattern{};  ///< If given, repeated to fill the tensor instead.
};

struct Output {
  std::string name;
  DType dtype;
  std::vector<int64_t> shape;
  bool any_width = false;  ///< Another type of the same kind, real or integer, will do.
};

using Views = std::span<const TensorView>;

std::vector<TensorView> views_of(std::span<const Buffer> buffers);

/// What a problem's own judge found.
struct Finding {
  std::string fault;  ///< Follows "The provider "; empty if there is none.
  double max_error = 0;
  int64_t rows = 0;
};

/// One case, for any provider on any device. A constructor fills in the members.
class Problem {
 public:
  virtual ~Problem() = default;

  std::vector<Input> inputs;
  std::vector<Output> outputs;
  int64_t rows = 0;
  std::optional<double> flops;  ///< Of one call, where arithmetic sets the pace.
  std::string about;            ///< Of a companion, for a message: "large values".

  /// For a problem that makes its own inputs: one of them. They are asked for in order.
  virtual std::optional<Buffer> make(size_t /*which*/) const { return {}; }
  /// For such a problem: queues a change to the first rows of the inputs, which a second call
  /// undoes, and returns true.
  virtual bool toggle_decoy(std::span<const Buffer> /*inputs*/) const { return false; }
  /// For a problem that judges whole tensors, in place of `expect`, `check` and `check_whole`.
  /// Unless `in_full`, the first rows will do.
  virtual std::optional<Finding> judge(std::span<const Buffer> /*inputs*/,
                                       std::span<const Buffer> /*outputs*/,
                                       bool /*in_full*/) const {
    return {};
  }
  /// The record's `verified`, where the usual words would not be true.
  virtual std::string verified() const { return {}; }
  /// Once it has been judged: a sentence for the record, if a pass proves less than usual.
  virtual std::string caveat() const { return {}; }

  /// The reference for all the rows that will be checked, where working on them together is much
  /// cheaper. `check` finds it in Row::expected.
  virtual std::any expect(const Evidence& /*evidence*/,
                          std::span<const int64_t> /*checked*/) const {
    return {};
  }
  /// Holds one row against the float64 reference. Called from several threads.
  virtual void check(Row& row) const = 0;
  /// Judges what no single row shows. Throws WrongAnswer.
  virtual void check_whole(const Evidence& /*evidence*/) const {}
  /// Inputs made to expose bugs, from the timed ones.
  virtual std::vector<Challenge> challenges(std::span<const Reader> /*inputs*/,
                                            uint64_t /*seed*/) const {
    return {};
  }
  /// Other problems that the provider must also get right, untimed.
  virtual std::vector<std::unique_ptr<Problem>> companions(uint64_t /*seed*/) const { return {}; }

  /// The least work that solves the problem: by default, moving each input and output once.
  virtual Work floor(Rig& rig) const;
  /// The library's bare products, which are the floor of a problem that has them.
  virtual Work products(Rig& /*rig*/) const { return {}; }

  /// Our kernels' call over these buffers, with any scratch memory from the rig. Throws
  /// Unavailable if we have none.
  virtual Work fused(Rig& rig, Views in, Views out) const;
  /// What our kernels run for these inputs: by default, the device's back end.
  virtual std::string fused_backend(Views in) const;

  int64_t input_bytes() const;
  int64_t output_bytes() const;
};

}  // namespace rollmark::bench
