#include "common/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "common/clock.h"
#include "common/cores.h"
#include "common/error.h"

namespace tiletune {
namespace {

constexpr double kDyingSeconds = 10;

}  // namespace

ChildProcess::ChildProcess(std::vector<std::string> command, std::optional<Foreign> foreign)
    : leads_group_(!foreign) {
  auto [own_end, child_end] = SocketPair();
  channel_ = Channel(std::move(own_end));

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (foreign) {
    posix_spawn_file_actions_adddup2(&actions, child_end.get(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, child_end.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, foreign->standard_error, STDERR_FILENO);
  } else {
    posix_spawn_file_actions_adddup2(&actions, child_end.get(), kParentDescriptor);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  }

  // In a session of its own the child misses Ctrl-C, which would look like a candidate's crash.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(
      &attributes, foreign ? POSIX_SPAWN_SETSIGMASK : POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);

  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  const int error = posix_spawnp(&pid_, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    if (error == ENOENT && access(argv[0], F_OK) == 0) {
      throw JobError(
          "cannot start '{}', as this system lacks the C library that it was built for; build it "
          "for this system",
          command[0]);
    }
    errno = error;
    throw JobError("cannot start '{}' ({}){}", command[0], LastSystemError(),
                   foreign ? "" : "; tiletune's programs must stay in one folder");
  }
}

ChildProcess::~ChildProcess() { Finish(); }

void ChildProcess::Signal(int signal) const {
  if (pid_ > 0) kill(pid_, signal);
}

bool ChildProcess::IsStopped() const {
  siginfo_t info{};
  return pid_ > 0 && waitid(P_PID, pid_, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
         info.si_pid == pid_;
}

void ChildProcess::RestrictTo(std::span<const int> cores) const { RestrictToCores(pid_, cores); }

ChildProcess::Ending ChildProcess::Finish(double grace_seconds) {
  if (pid_ <= 0) return {"has already ended"};
  int status = 0;
  bool lingered = false;
  for (const Stopwatch waited; waitpid(pid_, &status, WNOHANG) == 0; usleep(500)) {
    lingered = waited.Seconds() >= grace_seconds;
    if (lingered) kill(leads_group_ ? -pid_ : pid_, SIGKILL);
    if (waited.Seconds() < grace_seconds + kDyingSeconds) continue;
    pid_ = 0;
    return {"is stuck in the kernel, perhaps in a driver", true};
  }
  pid_ = 0;
  if (WIFSIGNALED(status)) {
    const int signal = WTERMSIG(status);
    return {.description = "was ended by " + DescribeSignal(signal),
            .was_killed = signal == SIGKILL || signal == SIGTERM,
            .lingered = lingered && signal == SIGKILL};
  }
  const int code = WEXITSTATUS(status);
  return {fmt::format("exited with status {}", code), code == 128 + SIGTERM, code == 0};
}

std::string DescribeSignal(int signal) {
  switch (signal) {
    case SIGSEGV: return "SIGSEGV (invalid memory access)";
    case SIGBUS: return "SIGBUS (misaligned or unbacked memory access)";
    case SIGILL: return "SIGILL (an instruction that this processor lacks)";
    case SIGFPE: return "SIGFPE (integer division by zero)";
    case SIGTRAP: return "SIGTRAP (a trap instruction)";
    case SIGSYS: return "SIGSYS (a system call that the sandbox forbids)";
    case SIGABRT: return "SIGABRT (aborted)";
    case SIGKILL: return "SIGKILL (killed, perhaps for lack of memory)";
    default: return fmt::format("signal {}", signal);
  }
}

}  // namespace tiletune
