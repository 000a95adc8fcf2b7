#include "bench/sweep/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <system_error>

namespace rollmark::sweep {
namespace {

volatile std::sig_atomic_t noted_signal = 0;

void note(int number) { noted_signal = number; }

int checked(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  return result;
}

/// A process that leads a new group, and kills all of it when we die. The kernel's own signal on a
/// parent's death reaches only children, and compilers and users' code start grandchildren.
pid_t start_watchdog() {
  const pid_t supervisor = getpid();
  const pid_t watchdog = checked(fork());
  if (watchdog != 0) {
    setpgid(watchdog, watchdog);  // In both processes, since either may run first.
    return watchdog;
  }
  if (setpgid(0, 0) != 0) _exit(1);  // Or the kill below would hit the user's shell.
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGUSR1);
  for (int number = 0; getppid() == supervisor;) sigwait(&all, &number);
  kill(0, SIGKILL);
  _exit(0);
}

[[noreturn]] void exec_child(const Launch& launch, pid_t supervisor, pid_t group, int socket,
                             int output) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (setpgid(0, group) != 0 || getppid() != supervisor) _exit(1);
  std::signal(SIGPIPE, SIG_DFL);
  // If the host runs out of memory, it should take the worker and nothing else.
  std::ofstream("/proc/self/oom_score_adj") << 1000;

  // First out of the way of the descriptors that are about to be replaced.
  const auto raised = [](int fd) { return fcntl(fd, F_DUPFD_CLOEXEC, Process::kChildSocket + 1); };
  const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
  const std::array sources{raised(nothing), raised(output), raised(output), raised(socket)};
  for (int fd = 0; fd <= Process::kChildSocket; ++fd) dup2(sources.at(fd), fd);

  for (const auto& [name, value] : launch.variables) setenv(name.c_str(), value.c_str(), 1);
  std::vector<std::string> words = launch.words;
  std::vector<char*> argv(words.size() + 1, nullptr);
  for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  execvp(argv[0], argv.data());
  std::perror(argv[0]);
  _exit(127);
}

void reap(pid_t child) {
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace

void catch_interrupts() {
  std::signal(SIGINT, note);
  std::signal(SIGTERM, note);
  if (std::signal(SIGHUP, note) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // Under nohup.
  std::signal(SIGPIPE, SIG_IGN);
}

void throw_if_interrupted() {
  if (noted_signal != 0) throw Interrupted(noted_signal);
}

Process::Process(const Launch& launch) : group_(start_watchdog()) {
  std::signal(SIGCHLD, SIG_DFL);  // Inherited as ignored, it would hide how a child ended.
  std::array<int, 2> sockets{};
  std::array<int, 2> pipe{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()));
  checked(pipe2(pipe.data(), O_CLOEXEC));
  const pid_t supervisor = getpid();
  child_ = checked(fork());
  if (child_ == 0) exec_child(launch, supervisor, group_, sockets[1], pipe[1]);
  setpgid(child_, group_);
  close(sockets[1]);
  close(pipe[1]);
  socket_ = sockets[0];
  output_ = pipe[0];
  fcntl(output_, F_SETFL, O_NONBLOCK);
}

Process::~Process() {
  kill(-group_, SIGKILL);
  if (!status_) {
    kill(child_, SIGKILL);  // It may have left the group.
    reap(child_);           // Its memory is free after this.
  }
  reap(group_);
  close(socket_);
  close(output_);
}

std::optional<int> Process::status() {
  int status = 0;
  if (!status_ && waitpid(child_, &status, WNOHANG) == child_) status_ = status;
  return status_;
}

}  // namespace rollmark::sweep
