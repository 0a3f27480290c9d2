// The C library as a user's kernel sees it: our own small headers, so that no NDK or sysroot is
// needed, and the functions of common/c_imports.h.
#pragma once

#include <map>
#include <string>

namespace tiletune {

// By name.
const std::map<std::string, std::string>& CLibraryHeaders();

bool MayImport(std::string_view symbol);

}  // namespace tiletune
