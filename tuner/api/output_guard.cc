#include "tuner/api/output_guard.h"

#include <unistd.h>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "proto/package.h"
#include "tuner/log/open.h"

namespace tiletune::api {
namespace {

namespace fs = std::filesystem;

// Neither need exist yet.
bool AreOneFile(const fs::path& a, const fs::path& b) {
  std::error_code error;
  return fs::equivalent(a, b, error) || Resolved(a) == Resolved(b);
}

bool IsAmong(std::span<const fs::path> files, const fs::path& path) {
  return std::ranges::any_of(files, [&](const fs::path& file) { return AreOneFile(file, path); });
}

FileKind KindOf(const fs::path& path) {
  if (!HoldsAnything(path)) return FileKind::kOther;
  const std::string start = ReadStart(path, kPackageStartBytes);
  if (IsPackage(start)) return FileKind::kPackage;
  if (start.starts_with("\x93NUMPY")) return FileKind::kArray;
  return NamesAModel(path) ? FileKind::kModel : FileKind::kOther;
}

[[noreturn]] void Refuse(const fs::path& path, std::string_view what) {
  throw InputError("'{}' is {}, and this would overwrite it; name another file", path.string(),
                   what);
}

}  // namespace

bool HoldsAnything(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error) && fs::file_size(path, error) > 0;
}

bool NamesAModel(const std::string& path) { return Lowercase(path).ends_with(".onnx"); }

OutputGuard::OutputGuard(const std::vector<std::string>& read, const DeviceOptions& options)
    : named_{options.snapshot, options.credentials} {
  for (const auto* list : {&read, &options.agents})
    named_.insert(named_.end(), list->begin(), list->end());
  for (const char* suffix : {"", "-wal", "-shm", "-journal"})
    named_.emplace_back(options.db + suffix);
  // In NAME=FILE, either may have a '=' of its own.
  for (const std::string& input : read) {
    for (size_t at = 0; (at = input.find('=', at)) != std::string::npos;)
      named_.emplace_back(input.substr(++at));
  }
  std::erase(named_, "");
}

void OutputGuard::ProtectExternalData(std::span<const fs::path> files) {
  external_data_.insert(external_data_.end(), files.begin(), files.end());
}

void OutputGuard::Claim(const fs::path& path, FileKind kind) {
  if (path.empty()) return;
  const FileKind found = KindOf(path);
  if (HoldsAnything(path) && IsDatabase(path)) Refuse(path, "a database");
  Reserve(path, found == kind && (kind == FileKind::kPackage || kind == FileKind::kArray));
  if (found != kind && found == FileKind::kModel) Refuse(path, "a model");
  if (found != kind && found == FileKind::kPackage) Refuse(path, "a package");
  std::error_code error;
  const fs::path folder = Resolved(path).parent_path();
  if (!fs::is_other(path, error) && access((folder / ".").c_str(), W_OK) != 0)
    throw InputError("cannot write '{}' ({}); choose another place", path.string(),
                     LastSystemError());
}

void OutputGuard::ClaimOwn(const fs::path& path,
                           const std::function<bool(const fs::path&)>& was_made_by_us) {
  if (std::ranges::count(claimed_, path) > 0) return;
  Reserve(path, false);
  if (!HoldsAnything(path) || was_made_by_us(path)) return;
  throw InputError(
      "this would overwrite '{}', which is not an earlier output of this command; move it away, or "
      "choose another name",
      path.string());
}

bool OutputGuard::IsRead(const fs::path& path) const { return IsAmong(named_, path); }

void OutputGuard::Reserve(const fs::path& path, bool may_be_read) {
  std::error_code error;
  if (fs::is_other(path, error)) return;
  if (fs::is_directory(path, error))
    throw InputError("cannot write '{}', which is a folder; name a file", path.string());
  if (IsAmong(external_data_, path))
    Refuse(path, "the external data of a model, or a file of a kernel");
  if (IsRead(path) && !may_be_read) Refuse(path, "a file that is read");
  if (IsAmong(claimed_, path))
    throw InputError("two outputs would be written to '{}'; give each a file of its own",
                     path.string());
  claimed_.push_back(path);
}

}  // namespace tiletune::api
