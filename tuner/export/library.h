#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "kernels/llvm/link.h"
#include "tuner/export/contents.h"

namespace tiletune {

struct ExportedLibrary {
  // Each one's path and bytes.
  std::vector<std::pair<std::filesystem::path, std::string>> files;
  // The contents of NAME.json.
  std::string manifest;
  // What the user has to do, or should know.
  std::vector<std::string> notes;
};

// The files of a C library for a CPU, or of a package and its shaders for a GPU. It writes none.
// Throws InputError if a name cannot be a C symbol, or two would clash.
ExportedLibrary ExportLibrary(const Contents& contents, const std::filesystem::path& folder);

// Those of them whose names are known before anything is built.
std::vector<std::string> ExportedFileNames(const std::string& name, bool is_for_gpu);

// Whether the file is one that an earlier export of that name left in its folder.
bool WasExported(const std::filesystem::path& file, const std::string& name);

struct Linked {
  std::string archive;
  std::string shared;
};

// As libNAME.a and libNAME.so.
Linked LinkWithPool(const std::string& name, std::vector<ObjectFile> objects, const Abi& abi,
                    Imports imports = {});

// Throws InputError.
void CheckLibraryName(const std::string& name);

}  // namespace tiletune
