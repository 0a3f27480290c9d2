// NAME.json.
#pragma once

#include <string>

#include "tuner/export/contents.h"

namespace tiletune {

std::string WriteManifest(const Contents& contents);
bool IsManifest(std::string_view text);

// For a user's own kernel.
std::string DefinesFileName(const ExportedFunction& function, const Variant& variant);

// The file for one of a GPU program's kernels.
std::string ShaderFileName(const std::string& symbol, const fb::KernelT& kernel);

}  // namespace tiletune
