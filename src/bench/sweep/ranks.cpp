#include "bench/sweep/ranks.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>
#include <thread>

#include "base/variable.h"
#include "bench/sweep/process.h"
#include "support/build_info.h"
#include "support/text.h"

namespace rollmark::sweep {
namespace {

/// Slurm numbers its batch, extern and interactive steps from here. They run no tasks of a sweep.
constexpr int64_t kFirstSpecialStep = 0xFFFFFFF0;

bool is_set(const char* name) { return !variable(name).empty(); }

int number_in(const char* name, int least, int most) {
  const std::string text = variable(name);
  const std::optional<int> number = parse_whole<int>(trim(text));
  if (number && *number >= least && *number <= most) return *number;
  reject(
      "the launcher's {} must be a whole number from {} to {}, not {}; --share off "
      "ignores the launcher",
      name, least, most, excerpt(text));
}

Placement read_placement(Placement placement, const char* rank, const char* ranks,
                         const char* local_rank) {
  placement.ranks = number_in(ranks, 1, kMaxRanks);
  placement.rank = number_in(rank, 0, placement.ranks - 1);
  if (is_set(local_rank)) placement.local_rank = number_in(local_rank, 0, placement.ranks - 1);
  return placement;
}

/// A batch script and the shell of `srun --pty` have a task's variables too, but run alone.
bool in_job_step() {
  const std::optional<int64_t> step = parse_whole<int64_t>(variable("SLURM_STEP_ID"));
  return step && *step >= 0 && *step < kFirstSpecialStep && is_set("SLURM_PROCID") &&
         !is_set("SLURM_PTY_PORT");
}

/// FNV-1a, since std::hash may differ from host to host.
std::string digest(std::string_view text) {
  uint32_t hash = 0x811C9DC5;
  for (const unsigned char letter : text) hash = (hash ^ letter) * 0x01000193;
  return fmt::format("{:08x}", hash);
}

/// The providers of one problem stay together, so that a speed-up compares one device with itself.
Case problem_of(const PlannedCase& planned) {
  Case what = planned.job.what;
  what.provider.clear();
  return without_others_settings(what);
}

std::vector<PlannedCase> cases_on(std::optional<Device> device, Request request) {
  request.device = device;
  std::vector<PlannedCase> cases = plan_cases(request);
  keep_common(cases, request.targets);
  return cases;
}

}  // namespace

Placement placement_from_launcher() {
  using enum Placement::Launcher;
  // torchrun first, since srun may be what started it on each host.
  if (is_set("RANK") && is_set("WORLD_SIZE")) {
    return read_placement({.launcher = kTorchrun, .job = variable("TORCHELASTIC_RUN_ID")}, "RANK",
                          "WORLD_SIZE", "LOCAL_RANK");
  }
  if (!in_job_step()) return {};
  // SLURM_NTASKS may be the whole job's, inherited by a smaller step.
  return read_placement(
      {.launcher = kSrun, .job = variable("SLURM_JOB_ID") + '.' + variable("SLURM_STEP_ID")},
      "SLURM_PROCID", is_set("SLURM_STEP_NUM_TASKS") ? "SLURM_STEP_NUM_TASKS" : "SLURM_NTASKS",
      "SLURM_LOCALID");
}

Split::Split(const Request& asked) : placement_(asked.placement) {
  if (!placement_.is_shared()) return;
  const std::vector<PlannedCase> all = cases_on(asked.device, asked);
  // What a CPU would take goes first, so that on any device the empty shares are the last ones.
  assign(cases_on(Device{}, asked));
  assign(all);
  std::string text = fmt::format("{} {} {}", placement_.ranks, asked.seed,
                                 asked.device ? to_string(asked.device->kind) : "");
  for (const PlannedCase& planned : all) text += planned.job.what.describe();
  sweep_ = digest(text);
}

// In turn and by size, so that each rank gets large and small ones alike.
void Split::assign(std::vector<PlannedCase> cases) {
  std::ranges::stable_sort(cases, std::greater(), &PlannedCase::predicted_bytes);
  for (const PlannedCase& planned : cases) {
    const auto assigned = static_cast<int>(rank_of_problem_.size());
    rank_of_problem_.try_emplace(problem_of(planned), assigned % placement_.ranks);
  }
}

std::optional<Share> Split::take(std::vector<PlannedCase>& cases) const {
  if (!placement_.is_shared()) return std::nullopt;
  std::set<int> busy;
  std::erase_if(cases, [&](const PlannedCase& planned) {
    const int rank = rank_of_problem_.at(problem_of(planned));
    busy.insert(rank);
    return rank != placement_.rank;
  });
  Share share{.sweep = sweep_,
              .rank = placement_.rank,
              .ranks = placement_.ranks,
              .busy_ranks = 0,
              .rows = static_cast<int>(cases.size())};
  while (busy.contains(share.busy_ranks)) ++share.busy_ranks;
  if (placement_.launcher != Placement::Launcher::kNone) {
    share.launch = digest(fmt::format("{} {}", placement_.job, build_info().commit));
  }
  return share;
}

// The lock is on the parent's entry in /proc: just these processes have it in common, it leaves no
// file behind, and a rank that dies lets go of it.
LocalRanks::LocalRanks(const Placement& placement) {
  if (placement.launcher != Placement::Launcher::kTorchrun) return;
  parent_ = open(fmt::format("/proc/{}", getppid()).c_str(), O_RDONLY | O_CLOEXEC);
  if (parent_ >= 0) flock(parent_, LOCK_SH);
}

LocalRanks::~LocalRanks() {
  if (parent_ >= 0) close(parent_);
}

void LocalRanks::wait() const {
  if (parent_ < 0) return;
  flock(parent_, LOCK_UN);
  flock(parent_, LOCK_EX);
}

DeviceLock::DeviceLock(const std::string& device, const Notify& notify) {
  std::error_code error;
  std::filesystem::path folder = std::filesystem::temp_directory_path(error);
  if (error) folder = "/tmp";
  const auto path = folder / fmt::format("rollmark-{}-{}.lock", getuid(), digest(device));
  file_ = open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
  // Polled, since a signal does not end a blocking wait.
  for (int tries = 1; file_ < 0 || flock(file_, LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK) {
      reject("cannot lock {}: {}; set TMPDIR to a local folder", path.string(),
             std::strerror(errno));
    }
    if (tries == 50) notify("Waiting for another rank or run that is measuring on this device.");
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    throw_if_interrupted();
  }
}

DeviceLock::~DeviceLock() {
  flock(file_, LOCK_UN);  // Closing would not do: a process forked meanwhile has the file too.
  close(file_);
}

}  // namespace rollmark::sweep
