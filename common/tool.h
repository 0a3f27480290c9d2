// A conversation with another's program, such as adb, ssh or Clang. Every wait has a limit, and
// heeds Ctrl-C.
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
    // All of its standard error.
    std::string errors;
    // From outside, and not for taking too long.
    bool was_killed = false;
  };

  // Kills it if its output goes on for longer than `seconds`.
  Ending Finish(double seconds);

  // The same for output that is not text, and so keeps its carriage returns.
  Ending FinishBinary(double seconds);

  // Hands its input and output to another protocol.
  Descriptor ReleaseSocket() { return Descriptor(child_.channel().Release()); }

 private:
  std::optional<char> ReadByte(double seconds_left);
  void ReadRest(double seconds);
  Ending End();

  Descriptor errors_;
  ChildProcess child_;
  std::string unread_;
};

// Its path, if it is on $PATH or in one of the other folders.
std::optional<std::string> FindProgram(const std::string& name,
                                       std::vector<std::string> other_folders = {});

}  // namespace tiletune
