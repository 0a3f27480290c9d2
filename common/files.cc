#include "common/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "common/error.h"
#include "common/hash.h"

namespace tiletune {

namespace fs = std::filesystem;

namespace {

void ExpectWritten(bool worked, const fs::path& path) {
  if (worked) return;
  throw InputError("cannot write '{}' ({}); choose another place", path.string(),
                   LastSystemError());
}

}  // namespace

Descriptor::~Descriptor() {
  const int saved = errno;
  if (fd_ >= 0) close(fd_);
  errno = saved;
}

std::pair<Descriptor, Descriptor> SocketPair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw JobError("cannot make a socket pair ({}); raise `ulimit -n`", LastSystemError());
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Descriptor FileInMemory(std::string_view bytes) {
  Descriptor file(memfd_create("tiletune", MFD_CLOEXEC));
  if (file && WriteAll(file.get(), bytes)) return file;
  throw JobError("cannot make a file in memory: {}", LastSystemError());
}

std::optional<std::string> ReadToEnd(int fd) {
  std::string bytes;
  std::array<char, 1 << 16> chunk;
  while (true) {
    const ssize_t count = read(fd, chunk.data(), chunk.size());
    if (count == 0) return bytes;
    if (count > 0) bytes.append(chunk.data(), count);
    if (count < 0 && errno != EINTR) return std::nullopt;
  }
}

bool WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count > 0) bytes.remove_prefix(count);
    if (count < 0 && errno != EINTR) return false;
  }
  return true;
}

std::optional<std::string> TryReadFile(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? ReadToEnd(file.get()) : std::nullopt;
}

std::vector<fs::path> ListFolder(const fs::path& path) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(path, error), end; entry != end; entry.increment(error)) {
    entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

std::string ReadFile(const fs::path& path) {
  if (std::optional<std::string> bytes = TryReadFile(path)) return std::move(*bytes);
  throw InputError("cannot read '{}' ({}); check the path", path.string(), LastSystemError());
}

void CreateFolder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) {
    throw InputError("cannot create the folder '{}' ({}); choose another", path.string(),
                     error.message());
  }
}

fs::path Resolved(fs::path path) {
  std::error_code ignored;
  for (int links = 0; links < MAXSYMLINKS && fs::is_symlink(path, ignored); ++links)
    path = path.parent_path() / fs::read_symlink(path, ignored);
  return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

FileUpdate::~FileUpdate() {
  for (const auto& [draft, place] : drafts_) unlink(draft.c_str());
}

void FileUpdate::Add(const fs::path& path, std::string_view bytes, mode_t mode) {
  AddInPieces(path, [&](const Sink& write) { write(bytes); }, mode);
}

void FileUpdate::AddInPieces(const fs::path& path, const std::function<void(const Sink&)>& produce,
                             mode_t mode) {
  std::error_code ignored;
  // A device, a pipe and whatever the standard output is must be written to, and not replaced.
  const bool is_output = fs::equivalent(path, "/dev/stdout", ignored);
  const bool in_place = is_output || fs::is_other(path, ignored) || fs::is_directory(path, ignored);
  const fs::path place = Resolved(path);
  const fs::path draft = place.parent_path() / fmt::format(".tiletune-{}.tmp", RandomId());
  // What was private stays so.
  if (struct stat old{}; stat(place.c_str(), &old) == 0) mode &= old.st_mode | S_IRWXU;
  const Descriptor file(is_output ? dup(STDOUT_FILENO)
                        : in_place
                            ? open(path.c_str(), O_WRONLY | O_CLOEXEC)
                            : open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  ExpectWritten(static_cast<bool>(file), path);
  if (!in_place) drafts_.emplace_back(draft, place);
  produce([&](std::string_view bytes) { ExpectWritten(WriteAll(file.get(), bytes), path); });
  ExpectWritten(in_place || fsync(file.get()) == 0, path);
}

void FileUpdate::Commit() {
  for (const auto& [draft, place] : drafts_)
    ExpectWritten(rename(draft.c_str(), place.c_str()) == 0, place);
  drafts_.clear();
}

void WriteFile(const fs::path& path, std::string_view bytes, mode_t mode) {
  FileUpdate update;
  update.Add(path, bytes, mode);
  update.Commit();
}

std::string ReadStart(const fs::path& path, size_t bytes) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::string start(bytes, 0);
  start.resize(std::max<ssize_t>(pread(file.get(), start.data(), bytes, 0), 0));
  return start;
}

fs::path SiblingProgram(std::string_view name) {
  return fs::read_symlink("/proc/self/exe").parent_path() / name;
}

}  // namespace tiletune
