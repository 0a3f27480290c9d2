#include "tests/fuzz/targets.h"

#include <fstream>

#include "common/error.h"
#include "common/hash.h"

namespace tiletune::fuzz {
namespace {

namespace fs = std::filesystem;

struct ScratchFolder {
  ScratchFolder() { fs::create_directory(path); }
  ~ScratchFolder() { fs::remove_all(path); }

  const fs::path path = fs::temp_directory_path() / ("tiletune-fuzz-" + RandomId());
};

}  // namespace

std::span<const FuzzTarget> AllTargets() {
  static const std::vector<FuzzTarget> kTargets = [] {
    std::vector<FuzzTarget> all;
    for (const auto& group : {TextTargets(), KernelTargets(), ModelTargets(), BinaryTargets()})
      all.insert(all.end(), group.begin(), group.end());
    return all;
  }();
  return kTargets;
}

bool Accepts(const FuzzTarget& target, const std::string& input) try {
  target.read(input);
  return true;
} catch (const Error&) {
  return false;
}

void MustSucceed(const std::function<void()>& step) try { step(); } catch (const Error& error) {
  ReportBug(error.what());
}

fs::path ScratchPath(std::string_view name) {
  static const ScratchFolder kFolder;
  return kFolder.path / name;
}

fs::path ScratchFile(std::string_view name, std::string_view bytes) {
  fs::path path = ScratchPath(name);
  fs::remove(path);  // Some file systems flush a file that is written over.
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

}  // namespace tiletune::fuzz
