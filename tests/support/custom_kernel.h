// Kernels as a user writes them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "common/files.h"
#include "common/npy.h"

namespace tiletune {

inline void CopyExampleKernels() {
  std::filesystem::copy(TEST_SOURCES "/../docs/examples/kernels", ".");
}

// Writes NAME and k.toml, which has the source's name before `toml`.
inline void WriteKernel(const std::string& name, const std::string& source,
                        const std::string& toml) {
  WriteFile(name, source);
  WriteFile("k.toml", "source = \"" + name + "\"\n" + toml);
}

inline void WriteFloats(const std::string& name, const std::vector<float>& values) {
  WriteFile(name, FormatNpy({Element::kF32, {std::ssize(values)}, std::string(BytesOf(values))}));
}

inline std::vector<float> ReadFloats(const std::string& name) {
  return FromBytes<float>(ParseNpy(ReadFile(name), Element::kF32, name).bytes);
}

}  // namespace tiletune
