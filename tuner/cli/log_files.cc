#include "tuner/cli/log_files.h"

#include <filesystem>

#include "common/error.h"

namespace tiletune {

void RequireLog(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored))
    throw InputError(
        "there is no log '{}'; run tune first, or check the path (--db names the log to use)",
        path);
  if (std::filesystem::file_size(path, ignored) == 0)
    throw InputError("'{}' is an empty file; restore a copy, or run tune first", path);
}

}  // namespace tiletune
