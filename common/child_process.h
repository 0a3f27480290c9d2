#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/channel.h"

namespace tiletune {

// One kill from outside says little about a child's job. So many are for the memory that it takes.
inline constexpr int kMaxKills = 3;

// A program started by exec, with a channel to it. It never outlives this object.
class ChildProcess {
 public:
  // For another's program, such as ssh. The channel's socket is its input and output, and it keeps
  // the terminal, to ask for a password.
  struct Foreign {
    int standard_error;
  };

  // Throws JobError if the program cannot be started.
  explicit ChildProcess(std::vector<std::string> command, std::optional<Foreign> foreign = {});
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  Channel& channel() { return channel_; }
  void Signal(int signal) const;
  // By a signal such as SIGSTOP.
  bool IsStopped() const;
  void RestrictTo(std::span<const int> cores) const;

  struct Ending {
    // Such as "exited with status 1".
    std::string description;
    // From outside, and by no fault of its own.
    bool was_killed = false;
    bool succeeded = false;
    // It still ran after the grace, so the kill was ours.
    bool lingered = false;
  };

  // Kills the child if it still runs after the grace.
  Ending Finish(double grace_seconds = 0);

 private:
  Channel channel_{Descriptor()};
  pid_t pid_ = 0;
  // Then what it starts, such as Clang, dies with it.
  bool leads_group_;
};

// "SIGSEGV (invalid memory access)".
std::string DescribeSignal(int signal);

}  // namespace tiletune
