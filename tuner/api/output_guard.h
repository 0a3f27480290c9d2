// The one guard for the files that a job writes. Each is claimed before the work starts.
#pragma once

#include <filesystem>
#include <functional>

#include "tuner/api/options.h"

namespace tiletune::api {

enum class FileKind : uint8_t { kModel, kPackage, kArray, kOther };

// A claim throws InputError if the file could not be written, is claimed already, or is read by the
// job, under whatever spelling or link.
class OutputGuard {
 public:
  // It also knows the files that the options name. One that is read may be given as NAME=FILE.
  explicit OutputGuard(const std::vector<std::string>& read, const DeviceOptions& options = {});

  // For the files that only show once a model or a kernel has been read.
  void ProtectExternalData(std::span<const std::filesystem::path> files);

  // For a file that the user has named. An empty path is none. A package or an array that is read
  // may be updated in place. A log is never replaced, nor a model or a package by another kind.
  void Claim(const std::filesystem::path& path, FileKind kind);

  // For a name that the job has chosen, which replaces only a file that tiletune made. Its
  // folder need not exist yet.
  void ClaimOwn(const std::filesystem::path& path,
                const std::function<bool(const std::filesystem::path&)>& was_made_by_us);

  bool IsRead(const std::filesystem::path& path) const;

 private:
  void Reserve(const std::filesystem::path& path, bool may_be_read);

  std::vector<std::filesystem::path> named_;
  std::vector<std::filesystem::path> external_data_;
  std::vector<std::filesystem::path> claimed_;
};

// Whether it is a regular file, and not empty.
bool HoldsAnything(const std::filesystem::path& path);
bool NamesAModel(const std::string& path);

}  // namespace tiletune::api
