#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace tiletune::api {

// The files that a kernel's .toml file leads to, by their paths from its folder.
struct KernelFolder {
  std::function<bool(const std::filesystem::path&)> has;
  // Throws InputError, also if the file has more bytes than that.
  std::function<std::string(const std::filesystem::path&, int64_t most_bytes)> read;
  // Of an array, whether it is read or made.
  int64_t most_array_bytes = int64_t{1} << 30;
};

}  // namespace tiletune::api
