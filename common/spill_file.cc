#include "common/spill_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "common/error.h"

namespace tiletune {
namespace {

std::string SpillFolder() {
  const char* const given = std::getenv("TMPDIR");
  return given != nullptr && *given != '\0' ? given : "/tmp";
}

[[noreturn]] void RefuseSpill() {
  throw JobError(
      "cannot keep the model's weights in '{}': {}; set TMPDIR to a folder with room for them",
      SpillFolder(), LastSystemError());
}

}  // namespace

SpillFile::SpillFile() {
  std::string path = SpillFolder() + "/tiletune-XXXXXX";
  file_ = Descriptor(mkostemp(path.data(), O_CLOEXEC));
  if (!file_) RefuseSpill();
  unlink(path.c_str());
}

SpillFile::~SpillFile() {
  if (pages_ != nullptr) munmap(pages_, size_);
}

void SpillFile::Append(std::string_view bytes) {
  Require(pages_ == nullptr, "a file grows after it was mapped");
  if (!WriteAll(file_.get(), bytes)) RefuseSpill();
  size_ += bytes.size();
}

std::string_view SpillFile::Map() {
  if (pages_ == nullptr && size_ > 0) {
    void* const pages = mmap(nullptr, size_, PROT_READ, MAP_SHARED, file_.get(), 0);
    if (pages == MAP_FAILED) RefuseSpill();
    pages_ = static_cast<char*>(pages);
  }
  return {pages_, size_};
}

void SpillFile::DropPages() const {
  if (pages_ != nullptr) madvise(pages_, size_, MADV_DONTNEED);
}

}  // namespace tiletune
