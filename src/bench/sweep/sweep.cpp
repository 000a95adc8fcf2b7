#include "bench/sweep/sweep.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/variable.h"
#include "bench/sweep/environment.h"
#include "bench/sweep/resume.h"
#include "records/write.h"
#include "support/text.h"

namespace rollmark::sweep {
namespace {

namespace fs = std::filesystem;

std::vector<PlannedCase> cases_to_run(const Request& request) {
  std::vector<PlannedCase> cases = plan_cases(request);
  keep_common(cases, request.targets);
  if (cases.empty()) reject("no case fits every --target: see `rollmark plan`");
  return cases;
}

/// `notes_on`, and what was left out for want of a provider or of memory on a target.
std::vector<std::string> notes_on_run(const std::vector<Choice>& asked, const Request& taken) {
  std::vector<std::string> left_out;
  for (const Choice& choice : asked) {
    if (std::ranges::count(taken.choices, choice) == 0) left_out.push_back(choice.name());
  }
  std::vector<std::string> notes = notes_on(taken);
  if (!left_out.empty()) {
    notes.push_back(
        fmt::format("Left out: {}. `rollmark devices` says why.", fmt::join(left_out, ", ")));
  }
  if (!taken.targets.empty()) {
    notes.push_back(fmt::format("{} of {} cases fit every --target.", cases_to_run(taken).size(),
                                plan_cases(taken).size()));
  }
  return notes;
}

}  // namespace

Sweep::Sweep(Request request, Observer& observer)
    : request_(std::move(request)), observer_(observer) {
  // What can be refused without the workers is refused before they are started.
  cases_to_run(request_);
  const Split split(request_);
  const Earlier earlier = read_earlier(request_, split.sweep());
  result_.stream = earlier.stream;

  // torchrun sets this unasked, and every provider would be measured on one thread.
  if (!variable("TORCHELASTIC_RUN_ID").empty() && variable("OMP_NUM_THREADS") == "1") {
    unsetenv("OMP_NUM_THREADS");
  }
  catch_interrupts();
  workers_.emplace(start_workers(request_, [&](const std::string& text) { observer.note(text); }));
  const std::vector<Choice> asked = request_.choices;
  request_.device = workers_->device();
  request_.choices = runnable_choices(
      asked, [&](const Choice& choice) { return workers_->obstacle(choice).empty(); });
  notes_ = notes_on_run(asked, request_);

  cases_ = cases_to_run(request_);
  for (PlannedCase& planned : cases_) identify_code(planned, workers_->python_obstacle().empty());
  require_same_run(earlier, cases_, environment());
  share_ = split.take(cases_);
  result_.records = take_finished(cases_, earlier.rows, environment());
  predict_for(cases_, environment());
  if (!share_) return;
  if (request_.resume) share_->launch.clear();
  observer.note(fmt::format(
      "Rank {} of {} has {} of the rows of sweep {}; --share off runs them all.", share_->rank,
      share_->ranks, is_empty() ? "none" : std::to_string(share_->rows), share_->sweep));
}

void Sweep::open(const std::optional<fs::path>& named) {
  if (result_.stream.empty()) {
    result_.stream = named ? *named : claim_file(request_, "run", environment(), ".jsonl");
  }
  append_records(result_.stream, RecordFormat::kJsonl, {});
}

Result Sweep::measure() {
  for (const std::string& note : notes_) observer_.note(note);
  const size_t resumed = result_.records.size();
  observer_.note(fmt::format("Cases to measure on {} ({}): {}{}.", to_string(workers_->device()),
                             environment().device, cases_.size(),
                             resumed == 0 ? "" : fmt::format(", after {} finished", resumed)));
  try {
    workers_->stop_unneeded(cases_);
    for (size_t done = 0; done < cases_.size(); ++done) {
      throw_if_interrupted();
      observer_.begin(cases_[done].job.what, done, cases_.size());
      Record record = workers_->measure(cases_[done], request_,
                                        [&](const std::string& text) { observer_.note(text); });
      record.share = share_;
      append_records(result_.stream, RecordFormat::kJsonl, {&record, 1});
      observer_.end(record, done + 1, cases_.size());
      result_.records.push_back(std::move(record));
    }
    workers_->shut_down();
  } catch (const Interrupted& interrupt) {
    result_.interrupt = interrupt;
  }
  return std::move(result_);
}

fs::path output_folder(const Request& request) {
  if (request.output_dir) return *request.output_dir;
  if (!request.resume || !request.placement.is_shared()) return "reports";
  std::error_code error;
  const fs::path& given = *request.resume;
  return is_directory(given, error) ? given : fs::absolute(given).parent_path();
}

fs::path with_rank(const fs::path& file, const Placement& placement) {
  if (!placement.is_shared() || !file.has_filename()) return file;
  return file.parent_path() / fmt::format("{}_rank{}{}", file.stem().string(), placement.rank,
                                          file.extension().string());
}

fs::path claim_file(const Request& request, const std::string& stem, const Environment& environment,
                    std::string_view suffix) {
  std::string time = environment.date;  // Becomes "20260131_093000".
  std::erase_if(time, [](char letter) { return letter == '-' || letter == ':' || letter == 'Z'; });
  std::ranges::replace(time, 'T', '_');
  const fs::path folder = output_folder(request);
  const fs::path first = with_rank(fmt::format("{}_{}{}", stem, time, suffix), request.placement);
  std::error_code error;
  fs::create_directories(folder, error);
  fs::path path = folder / first;
  for (int attempt = 2;; ++attempt) {
    const int fd = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd >= 0) {
      close(fd);
      return path;
    }
    if (errno != EEXIST) {
      reject("cannot write {}: {}", path.string(), std::strerror(errno));
    }
    path = folder / fmt::format("{}_{}{}", first.stem().string(), attempt, suffix);
  }
}

}  // namespace rollmark::sweep
