#include "agent/runtime/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/arithmetic.h"
#include "common/error.h"
#include "common/files.h"
#include "common/text.h"

namespace tiletune {

size_t PageSize() { return sysconf(_SC_PAGESIZE); }

Mapping::Mapping(size_t bytes) {
  const size_t size = RoundUp(static_cast<int64_t>(bytes), static_cast<int64_t>(PageSize()));
  void* const start = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    throw JobError("cannot allocate {} ({}); free some memory, or use a smaller shape",
                   FormatBytes(static_cast<double>(bytes)), LastSystemError());
  }
  pages_ = {static_cast<std::byte*>(start), size};
}

Mapping Mapping::OfFile(const char* path) {
  const Descriptor file(open(path, O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0)
    throw InputError("cannot open '{}': {}; check the path", path, LastSystemError());
  if (!S_ISREG(status.st_mode) || status.st_size == 0)
    throw InputError("'{}' is empty, or is not a file; check the path", path);
  const auto size = static_cast<size_t>(status.st_size);
  void* const start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED)
    throw InputError("cannot map '{}': {}; read it, and open it from memory", path,
                     LastSystemError());
  return Mapping(std::span(static_cast<std::byte*>(start), size));
}

Mapping::~Mapping() {
  if (!pages_.empty()) munmap(pages_.data(), pages_.size());
}

void Protect(std::span<std::byte> pages, int access) {
  if (mprotect(pages.data(), pages.size(), access) == 0) return;
  const bool is_code = (access & PROT_EXEC) != 0;
  throw JobError("cannot map {} of {} memory ({}); {}",
                 FormatBytes(static_cast<double>(pages.size())), is_code ? "executable" : "data",
                 LastSystemError(),
                 is_code ? "where the system forbids that, use an exported library"
                         : "free some memory, or use a smaller shape");
}

}  // namespace tiletune
