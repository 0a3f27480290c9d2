// Each reader of users' bytes, as a function that a fuzzer can call.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tiletune::fuzz {

using Seeds = std::vector<std::string>;

struct FuzzTarget {
  std::string name;
  // It may refuse the input with an Error. Any other exception is a finding, and so is a crash.
  void (*read)(const std::string& input);
  // Inputs that it accepts.
  Seeds (*seeds)();
  // For formats in which most changes to the bytes would only be refused. May be null.
  std::string (*mutate)(const std::string& input, unsigned seed) = nullptr;
};

std::vector<FuzzTarget> TextTargets();
std::vector<FuzzTarget> KernelTargets();
std::vector<FuzzTarget> ModelTargets();
std::vector<FuzzTarget> BinaryTargets();
std::span<const FuzzTarget> AllTargets();

// Whether the target took the input.
bool Accepts(const FuzzTarget& target, const std::string& input);

// Runs a step that must not refuse what an earlier one has accepted or written.
void MustSucceed(const std::function<void()>& step);

// In a folder that is this process's own, and goes when it ends.
std::filesystem::path ScratchPath(std::string_view name);
std::filesystem::path ScratchFile(std::string_view name, std::string_view bytes);

}  // namespace tiletune::fuzz
