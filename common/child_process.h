#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <vector>

#include "common/channel.h"

namespace tiletune {

// A program started by exec, with a channel to it. It never outlives this object.
class ChildProcess {
 public:
  // Throws JobError if the program cannot be started.
  explicit ChildProcess(std::vector<std::string> command);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  Channel& channel() { return channel_; }
  void Signal(int signal) const;
  void RestrictTo(std::span<const int> cores) const;

  struct Ending {
    // Such as "exited with status 1".
    std::string description;
    // By SIGKILL, which no fault of its own would raise.
    bool was_killed = false;
  };

  // Kills the child if it still runs.
  Ending Finish();

 private:
  Channel channel_{Descriptor()};
  pid_t pid_ = 0;
};

// "SIGSEGV (invalid memory access)".
std::string DescribeSignal(int signal);

}  // namespace tiletune
