#include "common/child_process.h"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "common/error.h"

namespace tiletune {

ChildProcess::ChildProcess(std::vector<std::string> command) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw JobError("cannot make a socket pair: {}", LastSystemError());
  }
  channel_ = Channel(Descriptor(ends[0]));
  const Descriptor child_end(ends[1]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, child_end.get(), kParentDescriptor);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);

  // In a session of its own the child misses Ctrl-C, which would look like a candidate's crash.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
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
    errno = error;
    throw JobError("cannot start '{}' ({}); tiletune's programs must stay in one folder",
                   command[0], LastSystemError());
  }
}

ChildProcess::~ChildProcess() { Finish(); }

void ChildProcess::Signal(int signal) const {
  if (pid_ > 0) kill(pid_, signal);
}

void ChildProcess::RestrictTo(std::span<const int> cores) const {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int core : cores) CPU_SET(core, &set);
  sched_setaffinity(pid_, sizeof set, &set);
}

ChildProcess::Ending ChildProcess::Finish() {
  if (pid_ <= 0) return {"has already ended"};
  Signal(SIGKILL);
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
  if (!WIFSIGNALED(status)) return {fmt::format("exited with status {}", WEXITSTATUS(status))};
  return {"was ended by " + DescribeSignal(WTERMSIG(status)), WTERMSIG(status) == SIGKILL};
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
