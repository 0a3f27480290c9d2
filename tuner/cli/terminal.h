// Lines that stay at the foot of a terminal and are rewritten in place, while several threads
// print above them.
#pragma once

#include <mutex>
#include <string>

namespace tiletune::cli {

// Whether standard error can show such lines.
bool IsTerminal();

// While this lives, its thread alone prints, and the live lines are out of the way.
class Printing {
 public:
  Printing();
  ~Printing();

 private:
  std::scoped_lock<std::recursive_mutex> lock_;
};

class LiveLine {
 public:
  LiveLine() = default;
  LiveLine(const LiveLine&) = delete;
  LiveLine& operator=(const LiveLine&) = delete;
  ~LiveLine() { Set(""); }

  // The empty text takes it away.
  void Set(const std::string& text);
};

}  // namespace tiletune::cli
