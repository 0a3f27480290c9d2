#include "tuner/cli/output_files.h"

#include <filesystem>
#include <fstream>

#include "common/error.h"
#include "proto/package.h"
#include "tuner/cli/model_files.h"
#include "tuner/log/database.h"

namespace tiletune {
namespace {

FileKind KindOf(const std::string& path) {
  std::string start(kPackageStartBytes, 0);
  std::ifstream(path).read(start.data(), std::ssize(start));
  if (IsPackage(start)) return FileKind::kPackage;
  return NamesAModel(path) ? FileKind::kModel : FileKind::kOther;
}

}  // namespace

void CheckOutputFile(const std::string& path, FileKind kind, std::span<const std::string> sources) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (!fs::is_regular_file(path, error) || fs::file_size(path, error) == 0) return;
  const auto refusal = [&](std::string_view what) {
    return InputError("'{}' is {}, and this would overwrite it; name another file", path, what);
  };
  if (IsDatabase(path)) throw refusal("a database");
  for (const std::string& source : sources) {
    if (fs::equivalent(source, path, error)) throw refusal("a file that is read");
  }
  const FileKind found = KindOf(path);
  if (found != kind && found != FileKind::kOther)
    throw refusal(found == FileKind::kModel ? "a model" : "a package");
}

}  // namespace tiletune
