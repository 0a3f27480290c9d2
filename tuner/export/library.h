#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "tuner/export/exported_kernel.h"

namespace tiletune {

struct ExportedLibrary {
  std::vector<std::filesystem::path> files;
  // The contents of NAME.json.
  std::string manifest;
  // Otherwise an application that wants threads compiles tiletune_pool.c itself.
  bool includes_pool = false;
};

// Everything is built before any file is written. The kernels are for one architecture.
// Throws InputError if a name cannot be a C symbol, or two would clash.
ExportedLibrary ExportLibrary(const std::string& name, std::span<const ExportedKernel> kernels,
                              const std::filesystem::path& folder);

// Throws InputError.
void CheckLibraryName(const std::string& name);

}  // namespace tiletune
