// Bytes that may be too many for memory. They lie in a file that has no name, in $TMPDIR.
#pragma once

#include "common/files.h"

namespace tiletune {

// Its functions throw JobError.
class SpillFile {
 public:
  SpillFile();
  SpillFile(const SpillFile&) = delete;
  ~SpillFile();

  size_t size() const { return size_; }
  // For a library that opens files itself. What it writes is not counted in the size.
  std::string path() const { return "/proc/self/fd/" + std::to_string(file_.get()); }
  void Append(std::string_view bytes);

  // All of them, after which none may be appended.
  std::string_view Map();
  // What has been read through the mapping leaves this process's memory, until it is read again.
  void DropPages() const;

 private:
  Descriptor file_;
  size_t size_ = 0;
  char* pages_ = nullptr;
};

}  // namespace tiletune
