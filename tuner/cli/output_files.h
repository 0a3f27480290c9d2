// Slips in the names of files to write. A command asks before it does its work.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace tiletune {

enum class FileKind : uint8_t { kModel, kPackage, kOther };

// Throws InputError if a file of that kind would take the place of a log, of a model or a package
// that is not of its kind, or of one of the sources. An empty path is standard output.
void CheckOutputFile(const std::string& path, FileKind kind,
                     std::span<const std::string> sources = {});

}  // namespace tiletune
