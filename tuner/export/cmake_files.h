// What lets a CMake project take an export's folder with add_subdirectory.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "tuner/export/contents.h"

namespace tiletune {

// CMakeLists.txt, which is the same for all, so that several libraries can share a folder.
std::string_view CMakeLists();

// Whether the folder has one that tiletune did not write.
bool HasOwnCMakeLists(const std::filesystem::path& folder);
std::string AdviseOwnCMakeLists(const std::string& name);

// NAMEConfig.cmake, for find_package.
std::string WriteCMakePackage(const std::string& name);

// The file that defines one library's target.
std::string CMakeTargetFileName(const std::string& name);
std::string WriteCMakeTarget(const std::string& name, const Abi& abi, bool calls_maths = false);

}  // namespace tiletune
