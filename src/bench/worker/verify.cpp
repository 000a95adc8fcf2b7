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
Finding judged(const std::function<double()>& judge) {
  try {
    return {.max_error = judge()};
  } catch (const WrongAnswer& wrong) {
    return {.fault = wrong.what()};
  }
}

Evidence gather(Runtime& runtime, const Problem& problem, std::span<const Buffer> inputs,
                std::span<const Buffer> outputs, bool whole) {
  Evidence evidence{.inputs = read_inputs(runtime, problem, inputs, whole)};
  for (size_t i = 0; i < outputs.size(); ++i) {
    evidence.outputs.emplace_back(runtime, problem.outputs[i].name, outputs[i], whole);
  }
  return evidence;
}

int64_t largest_of(std::span<const Buffer> inputs) {
  int64_t largest = 0;
  for (const Buffer& input : inputs) largest = std::max(largest, input.view.elements());
  return largest;
}

std::vector<Finding> check_rows(const Problem& problem, const Evidence& evidence,
                                const std::vector<int64_t>& rows, int64_t largest_input) {
  const int64_t shares = largest_input / problem.rows * std::ssize(rows) / kElementsPerThread;
  std::vector<Finding> findings(rows.size());
  parallel_for(std::ssize(rows), threads_for(std::min(shares, std::ssize(rows))),
               [&](int64_t /*thread*/, int64_t i) {
                 findings[i] = judged([&] {
                   Row row(evidence, rows[i]);
                   problem.check(row);
                   return row.max_error();
                 });
               });
  return findings;
}

Finding merged(const std::vector<Finding>& findings) {
  Finding all{.rows = std::ssize(findings)};
  int64_t faulty = 0;
  for (const Finding& finding : findings) {
    all.max_error = std::max(all.max_error, finding.max_error);
    if (!finding.fault.empty() && faulty++ == 0) all.fault = finding.fault;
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

Finding verify(Runtime& runtime, const Problem& problem, std::span<const Buffer> inputs,
               std::span<const Buffer> outputs, Coverage coverage) {
  const int64_t largest = largest_of(inputs);
  const bool full = coverage == Coverage::kFull;
  const bool whole = full && largest <= kWholeElements;
  const int64_t span = full ? problem.rows : std::min(problem.rows, kFirstRows);
  const std::vector<int64_t> rows = spread(span, whole ? span : std::min(span, kSampledRows));

  Evidence evidence = gather(runtime, problem, inputs, outputs, whole);
  Finding prepared = judged([&] {
    evidence.expected = problem.expect(evidence, rows);
    return 0.0;
  });
  if (!prepared.fault.empty()) return prepared;

  Finding finding = merged(check_rows(problem, evidence, rows, largest));
  if (!finding.fault.empty() || !full) return finding;

  const Finding overall = judged([&] {
    if (!whole) std::ranges::for_each(evidence.outputs, search_if_small);
    problem.check_whole(evidence);
    return 0.0;
  });
  finding.fault = overall.fault;
  return finding;
}

std::string fault_in(const Challenge& challenge, int64_t call, Runtime& runtime,
                     const Problem& problem, std::span<const Buffer> inputs,
                     std::span<const Buffer> outputs) {
  Evidence evidence = gather(runtime, problem, inputs, outputs, false);
  std::vector<int64_t> rows;
  for (const auto& [row, words] : challenge.rows) rows.push_back(row);
  const Finding whole = judged([&] {
    if (!rows.empty()) {
      evidence.expected =
          challenge.expect ? challenge.expect(evidence, rows) : problem.expect(evidence, rows);
    }
    if (challenge.check) challenge.check(evidence, call);
    return 0.0;
  });
  if (!whole.fault.empty()) return whole.fault;

  const std::vector<Finding> findings = check_rows(problem, evidence, rows, largest_of(inputs));
  std::string first;
  std::vector<std::string> causes;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (findings[i].fault.empty()) continue;
    if (first.empty()) first = findings[i].fault;
    const std::string& cause = challenge.rows.at(rows[i]);
    if (std::ranges::count(causes, cause) == 0) causes.push_back(cause);
  }
  if (first.empty()) return first;
  return fmt::format("{}. It is right on the timed inputs, and wrong on a row with {}", first,
                     fmt::join(causes, ", or with "));
}

std::vector<Reader> read_inputs(Runtime& runtime, const Problem& problem,
                                std::span<const Buffer> inputs, bool whole) {
  std::vector<Reader> readers;
  for (size_t i = 0; i < inputs.size(); ++i) {
    readers.emplace_back(runtime, problem.inputs[i].name, inputs[i], whole);
  }
  return readers;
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
