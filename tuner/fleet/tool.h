// A conversation with adb or ssh. Every wait has a limit, and heeds Ctrl-C.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/child_process.h"

namespace tiletune {

class Tool {
 public:
  // No shell is involved. Throws JobError if the program cannot be started.
  explicit Tool(std::vector<std::string> command);

  // False if it has ended, or has stopped reading.
  bool Say(std::string_view bytes);

  // Reads lines up to one that ends in `mark`, and not a byte beyond. Empty if the output ends or
  // the time passes first.
  std::optional<std::string> ReadUpTo(std::string_view mark, double seconds);

  struct Ending {
    bool succeeded = false;
    // What had not been read.
    std::string output;
    // The last lines of its standard error, or else of its output, or else how it ended.
    std::string complaint;
  };

  // Kills it if its output goes on for longer than `seconds`.
  Ending Finish(double seconds);

  // Hands its input and output to another protocol.
  Descriptor ReleaseSocket() { return Descriptor(child_.channel().Release()); }

 private:
  std::optional<char> ReadByte(double seconds_left);

  Descriptor errors_;
  ChildProcess child_;
  std::string unread_;
};

// Its path, if it is on $PATH or in one of the other folders.
std::optional<std::string> FindProgram(const std::string& name,
                                       std::vector<std::string> other_folders = {});

}  // namespace tiletune
