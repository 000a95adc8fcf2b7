#include "bench/sweep/remote_worker.h"

#include <fmt/core.h>

namespace rollmark::sweep {

RemoteWorker::RemoteWorker(WorkerKind kind, bool echo) : kind_(std::move(kind)), echo_(echo) {
  start();
}

const bench::Greeting& RemoteWorker::greeting() {
  if (!greeting_) greeting_ = await_greeting();
  return *greeting_;
}

std::string RemoteWorker::obstacle(const Choice& choice) {
  if (!greeting().obstacle.empty() || !choice.source.empty()) return greeting().obstacle;
  for (const bench::Availability& offer : greeting().providers) {
    // Whatever the workload: the worker has not seen those of a user's file yet.
    if (offer.provider == choice.provider) return offer.obstacle;
  }
  return fmt::format("The {} has no {}-{}. {}", kind_.name, choice.workload, choice.provider,
                     kind_.remedy);
}

Record RemoteWorker::measure(const bench::Job& job, double timeout_seconds) {
  greeting();
  if (!connection_ && restart_obstacle_.empty()) {
    start();
    restart_obstacle_ = await_greeting().obstacle;
  }
  Record record{.what = job.what, .status = Status::kFail};
  if (!connection_) {
    record.limitation = "The worker could not be replaced after a failure. " + restart_obstacle_;
    return record;
  }
  try {
    record = connection_->measure(job, timeout_seconds);
    if (record.status == Status::kFail) stop();  // It may have left the device in any state.
  } catch (const WorkerLost& lost) {
    stop();
    if (lost.cause == WorkerLost::Cause::kOutOfMemory) record.status = Status::kOom;
    record.limitation = fmt::format("The {} {}.", kind_.name, lost.what());
  }
  return record;
}

void RemoteWorker::shut_down() {
  if (connection_) connection_->shut_down();
  stop();
}

void RemoteWorker::start() { connection_ = std::make_unique<Connection>(kind_.launch, echo_); }

bench::Greeting RemoteWorker::await_greeting() {
  bench::Greeting greeting;
  try {
    greeting = connection_->await_greeting(kind_.start_seconds);
  } catch (const WorkerLost& lost) {
    broke_at_start_ = !greeting_ && lost.cause != WorkerLost::Cause::kExited;
    greeting.obstacle =
        fmt::format("The {} did not start: it {}. {}", kind_.name, lost.what(), kind_.remedy);
  }
  if (!greeting.obstacle.empty()) stop();
  return greeting;
}

}  // namespace rollmark::sweep
