#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tuner/export/contents.h"

namespace tiletune {

struct ExportedLibrary {
  std::vector<std::filesystem::path> files;
  // The contents of NAME.json.
  std::string manifest;
  // What the user has to do, or should know.
  std::vector<std::string> notes;
};

// A C library for a CPU, or a package and its shaders for a GPU.
// Everything is built before any file is written.
// Throws InputError if a name cannot be a C symbol, or two would clash.
ExportedLibrary ExportLibrary(const Contents& contents, const std::filesystem::path& folder);

// Throws InputError.
void CheckLibraryName(const std::string& name);

}  // namespace tiletune
