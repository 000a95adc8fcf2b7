#include "bench/sweep/connection.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <iostream>

namespace rollmark::sweep {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kKeptOutputBytes = 4096;
constexpr size_t kQuotedOutputBytes = 300;
constexpr double kShutdownSeconds = 3;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// How many processes the system has killed for want of memory.
int64_t oom_kills() {
  std::ifstream counters("/proc/vmstat");
  std::string name;
  for (int64_t count = 0; counters >> name >> count;) {
    if (name == "oom_kill") return count;
  }
  return 0;
}

std::string last_line(std::string text) {
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  return text.substr(text.find_last_of("\r\n") + 1, kQuotedOutputBytes);
}

}  // namespace

Connection::Connection(const Launch& launch, bool echo)
    : process_(launch), channel_(fcntl(process_.socket(), F_DUPFD_CLOEXEC, 0)), echo_(echo) {}

bench::Greeting Connection::await_greeting(double timeout_seconds) {
  return await<bench::Greeting>(timeout_seconds);
}

Record Connection::measure(const bench::Job& job, double timeout_seconds) {
  printed_.clear();
  channel_.send(job);  // If the worker is gone, the wait says how.
  Record record = await<Record>(timeout_seconds);
  if (record.what != job.what) throw_lost("answered for another case");
  return record;
}

Json Connection::ask(const Json& question, double timeout_seconds) {
  channel_.send(bench::Planning{question});
  return await<bench::Planning>(timeout_seconds).body;
}

void Connection::shut_down() {
  shutdown(process_.socket(), SHUT_WR);
  const Clock::time_point start = Clock::now();
  try {
    while (!process_.status() && seconds_since(start) < kShutdownSeconds) listen();
  } catch (const WorkerLost&) {
    return;  // It is killed with this object.
  }
}

template <class Expected>
Expected Connection::await(double timeout_seconds) {
  const Clock::time_point start = Clock::now();
  const int64_t earlier_kills = oom_kills();
  while (true) {
    // Asked before listening, so that a worker's last message is read. The socket's end would
    // not do: a grandchild may hold it open.
    const std::optional<int> status = process_.status();
    if (std::optional<bench::Message> message = listen()) {
      if (auto* expected = std::get_if<Expected>(&*message)) return std::move(*expected);
      throw_lost("sent a message out of turn");
    }
    throw_if_interrupted();
    if (status) throw_ended(*status, oom_kills() > earlier_kills);
    if (seconds_since(start) > timeout_seconds) {
      throw_lost(fmt::format("timed out after {} s", timeout_seconds));
    }
  }
}

std::optional<bench::Message> Connection::listen() {
  std::array<pollfd, 2> sources{{{channel_.closed() ? -1 : process_.socket(), POLLIN},
                                 {output_open_ ? process_.output() : -1, POLLIN}}};
  const int patience_ms = channel_.closed() ? 5 : 100;  // A worker that hung up is about to end.
  poll(sources.data(), sources.size(), patience_ms);
  read_output();
  try {
    return channel_.receive(0);
  } catch (const std::exception&) {
    throw_lost("sent a message that cannot be read");
  }
}

void Connection::read_output() {
  std::array<char, 1 << 16> buffer{};  // All that a pipe holds.
  const ssize_t count = read(process_.output(), buffer.data(), buffer.size());
  if (count == 0) output_open_ = false;
  if (count <= 0) return;
  if (echo_) std::cerr.write(buffer.data(), count);
  printed_.append(buffer.data(), count);
  if (printed_.size() > kKeptOutputBytes) printed_.erase(0, printed_.size() - kKeptOutputBytes);
}

void Connection::throw_ended(int status, bool system_ran_out) const {
  using enum WorkerLost::Cause;
  if (!WIFSIGNALED(status))
    throw_lost(fmt::format("exited with status {}", WEXITSTATUS(status)), kExited);
  const int number = WTERMSIG(status);
  if (number == SIGKILL && system_ran_out) {
    throw_lost("hit the end of host memory, and the system killed it", kOutOfMemory);
  }
  throw_lost(fmt::format("crashed with signal {} ({})", number, strsignal(number)));
}

void Connection::throw_lost(const std::string& how, WorkerLost::Cause cause) const {
  const std::string said = last_line(printed_);
  throw WorkerLost(said.empty() ? how : fmt::format("{}; it last printed \"{}\"", how, said),
                   cause);
}

}  // namespace rollmark::sweep
