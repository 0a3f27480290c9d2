#pragma once

#include <map>
#include <string>
#include <string_view>

#include "proto/program.h"

namespace tiletune {

inline constexpr const char* kPackageIdentifier = "TTPK";
inline constexpr size_t kPackageStartBytes = 8;
// Formats 1 and 2 hold kernels for a GPU, and the later ones models.
inline constexpr uint32_t kKernelPackageVersion = 2;
inline constexpr uint32_t kPlainPackageVersion = 4;
inline constexpr uint32_t kNewestPackageVersion = 5;

// Judged by the first kPackageStartBytes alone.
bool IsPackage(std::string_view bytes);

// These throw InputError for another kind of file, and for a format that is newer still.
void CheckIsPackage(std::string_view bytes);
void CheckPackageVersion(uint32_t version);

// Programs for a GPU, by name.
using Package = std::map<std::string, Program>;

std::string WritePackage(const Package& package);

// Throws InputError unless the bytes are a whole package of a known version.
Package ReadPackage(std::string_view bytes);

}  // namespace tiletune
