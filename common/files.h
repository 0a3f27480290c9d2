#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tiletune {

// Owns a file descriptor; -1 is none.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.Release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int Release() { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

// The two ends of a stream. Throws JobError.
std::pair<Descriptor, Descriptor> SocketPair();

// A file that has no name. Throws JobError.
Descriptor FileInMemory(std::string_view bytes);

// On failure these two leave the reason in errno.
std::optional<std::string> ReadToEnd(int fd);
bool WriteAll(int fd, std::string_view bytes);

std::optional<std::string> TryReadFile(const std::filesystem::path& path);

// Sorted. Empty if it cannot be read.
std::vector<std::filesystem::path> ListFolder(const std::filesystem::path& path);

// These throw InputError, since it is users who name the files.
std::string ReadFile(const std::filesystem::path& path);
void CreateFolder(const std::filesystem::path& path);

// Where a file that is written to this path will be: absolute, and past every link, even one whose
// target does not exist yet.
std::filesystem::path Resolved(std::filesystem::path path);

using Sink = std::function<void(std::string_view)>;

// Replaces some files together. Each is written beside its place, and none takes it until all are
// on the disk, so a failure leaves the old ones whole.
class FileUpdate {
 public:
  FileUpdate() = default;
  FileUpdate(const FileUpdate&) = delete;
  ~FileUpdate();

  void Add(const std::filesystem::path& path, std::string_view bytes, mode_t mode = 0666);
  // For a file too large for memory: `produce` hands it over piece by piece.
  void AddInPieces(const std::filesystem::path& path,
                   const std::function<void(const Sink&)>& produce, mode_t mode = 0666);
  void Commit();

 private:
  // Each draft, and its place.
  std::vector<std::pair<std::filesystem::path, std::filesystem::path>> drafts_;
};

// A FileUpdate of one.
void WriteFile(const std::filesystem::path& path, std::string_view bytes, mode_t mode = 0666);

// At most so many of its first bytes. Empty if it cannot be read.
std::string ReadStart(const std::filesystem::path& path, size_t bytes);

// The path of a program in the same folder as the running one.
std::filesystem::path SiblingProgram(std::string_view name);

}  // namespace tiletune
