// libFuzzer's hooks, for the target that TILETUNE_FUZZ names. See tests/fuzz/run.

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "common/files.h"
#include "tests/fuzz/targets.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace {

const tiletune::fuzz::FuzzTarget* target = nullptr;

}  // namespace

// With no target, it lists them. With --seeds FOLDER, it writes the target's there.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  using tiletune::fuzz::AllTargets;
  const char* name = std::getenv("TILETUNE_FUZZ");
  for (const auto& known : AllTargets()) {
    if (name == nullptr) fmt::print("{}\n", known.name);
    if (name != nullptr && known.name == name) target = &known;
  }
  if (name == nullptr) std::exit(0);
  if (target == nullptr) {
    fmt::print(stderr, "there is no target '{}'; see tests/fuzz/run --help\n", name);
    std::exit(2);
  }
  if (*argc != 3 || std::string_view((*argv)[1]) != "--seeds") return 0;
  for (int i = 0; const std::string& seed : target->seeds())
    tiletune::WriteFile(fmt::format("{}/seed{}", (*argv)[2], i++), seed);
  std::exit(0);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Accepts(*target, std::string(data, data + size));
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  if (target->mutate == nullptr || seed % 4 == 0) return LLVMFuzzerMutate(data, size, most);
  const std::string mutant = target->mutate(std::string(data, data + size), seed);
  if (mutant.size() > most) return size;
  std::ranges::copy(mutant, data);
  return mutant.size();
}
