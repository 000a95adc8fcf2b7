#include "bench/worker/verify.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <future>
#include <thread>

namespace rollmark::bench {
namespace {

constexpr int64_t kWholeElements = int64_t{1} << 24;
constexpr int64_t kSearchedElements = int64_t{1} << 20;
constexpr int64_t kSampledRows = 64;
constexpr int64_t kFirstRows = 2;
constexpr int64_t kElementsPerThread = int64_t{1} << 16;

bool is_real(DType dtype) { return dtype <= DType::kFloat64; }

bool will_do(DType dtype, const Output& output) {
  if (!output.any_width) return dtype == output.dtype;
  return dtype != DType::kBool && is_real(dtype) == is_real(output.dtype);
}

// One row from each of `count` equal stretches, so that no stride of a faulty kernel is missed.
std::vector<int64_t> spread(int64_t rows, int64_t count) {
  std::vector<int64_t> chosen(count);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t first = rows * i / count;
    chosen[i] = first + Distribution{.bound = rows * (i + 1) / count - first}.id(i);
  }
  chosen.front() = 0;
  chosen.back() = rows - 1;
  return chosen;
}

// Calls `judge`, and keeps what it objects to.
Verdict judged(const std::function<double()>& judge) {
  try {
    return {.max_error = judge()};
  } catch (const WrongAnswer& wrong) {
    return {.fault = wrong.what()};
  }
}

Verdict check_rows(const Problem& problem, const Evidence& evidence,
                   const std::vector<int64_t>& rows, int64_t threads) {
  std::vector<Verdict> verdicts(rows.size());
  parallel_for(std::ssize(rows), threads, [&](int64_t /*thread*/, int64_t i) {
    verdicts[i] = judged([&] {
      Row row(evidence, rows[i]);
      problem.check(row);
      return row.max_error();
    });
  });

  Verdict all{.rows = std::ssize(rows)};
  int64_t faulty = 0;
  for (const Verdict& verdict : verdicts) {
    all.max_error = std::max(all.max_error, verdict.max_error);
    if (!verdict.fault.empty() && faulty++ == 0) all.fault = verdict.fault;
  }
  if (faulty > 0) all.fault += fmt::format(" ({} of {} rows checked are bad)", faulty, all.rows);
  return all;
}

}  // namespace

void check_form(const Problem& problem, std::span<const Buffer> outputs) {
  if (outputs.size() != problem.outputs.size()) {
    throw WrongAnswer(fmt::format("returned the wrong number of tensors: {} instead of {}",
                                  outputs.size(), problem.outputs.size()));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorView& got = outputs[i].view;
    const Output& wanted = problem.outputs[i];
    const auto refuse = [&](std::string_view what, std::string_view is, std::string_view should) {
      throw WrongAnswer(fmt::format("returned {} with the wrong {}: {} instead of {}", wanted.name,
                                    what, is, should));
    };
    const std::span shape(got.shape.data(), got.rank);
    if (!std::ranges::equal(shape, wanted.shape)) {
      refuse("shape", fmt::format("[{}]", fmt::join(shape, ", ")),
             fmt::format("[{}]", fmt::join(wanted.shape, ", ")));
    }
    if (!will_do(got.dtype, wanted)) refuse("dtype", to_string(got.dtype), to_string(wanted.dtype));
  }
}

void search_if_small(const Reader& output) {
  if (output.elements() <= kSearchedElements) output.written(0, output.elements());
}

Verdict verify(Runtime& runtime, const Problem& problem, std::span<const Buffer> inputs,
               std::span<const Buffer> outputs, Coverage coverage) {
  int64_t largest = 0;
  for (const Buffer& input : inputs) largest = std::max(largest, input.view.elements());
  const bool full = coverage == Coverage::kFull;
  const bool whole = full && largest <= kWholeElements;
  const int64_t span = full ? problem.rows : std::min(problem.rows, kFirstRows);
  const std::vector<int64_t> rows = spread(span, whole ? span : std::min(span, kSampledRows));

  Evidence evidence;
  for (size_t i = 0; i < inputs.size(); ++i) {
    evidence.inputs.emplace_back(runtime, problem.inputs[i].name, inputs[i], whole);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    evidence.outputs.emplace_back(runtime, problem.outputs[i].name, outputs[i], whole);
  }

  Verdict prepared = judged([&] {
    evidence.expected = problem.expect(evidence, rows);
    return 0.0;
  });
  if (!prepared.fault.empty()) return prepared;

  const int64_t shares = largest / problem.rows * std::ssize(rows) / kElementsPerThread;
  Verdict verdict = check_rows(problem, evidence, rows, threads_for(std::min(shares, span)));
  if (!verdict.fault.empty() || !full) return verdict;

  const Verdict overall = judged([&] {
    if (!whole) std::ranges::for_each(evidence.outputs, search_if_small);
    problem.check_whole(evidence);
    return 0.0;
  });
  verdict.fault = overall.fault;
  return verdict;
}

int64_t threads_for(int64_t shares) {
  constexpr int64_t kMostThreads = 32;
  const int64_t cores = std::thread::hardware_concurrency();
  return std::max<int64_t>(std::min({shares, cores, kMostThreads}), 1);
}

void parallel_for(int64_t items, int64_t threads,
                  const std::function<void(int64_t, int64_t)>& visit) {
  const auto work = [&](int64_t thread) {
    for (int64_t item = thread; item < items; item += threads) visit(thread, item);
  };
  std::vector<std::future<void>> others;
  for (int64_t thread = 1; thread < threads; ++thread) others.push_back(std::async(work, thread));
  work(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace rollmark::bench
