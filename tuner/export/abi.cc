#include "tuner/export/abi.h"

#include <algorithm>
#include <array>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

constexpr auto kAbis = std::to_array<Abi>({
    {"android-arm64", "aarch64", "aarch64-none-linux-android", 16 << 10, "arm64-v8a"},
    {"android-armv7", "armv7", "armv7-none-linux-androideabi", 16 << 10, "armeabi-v7a"},
    {"android-x86_64", "x86_64", "x86_64-none-linux-android", 16 << 10, "x86_64"},
    {"linux-aarch64", "aarch64", "aarch64-unknown-linux-gnu", 64 << 10},
    {"linux-armhf", "armv7", "armv7-unknown-linux-gnueabihf", 64 << 10},
    {"linux-x86_64", "x86_64", "x86_64-unknown-linux-gnu", 4 << 10},
});

bool IsPhoneChip(const std::string& soc) {
  constexpr std::array kMarks = {"exynos",   "google", "hisilicon",  "kirin", "mediatek",
                                 "qualcomm", "unisoc", "snapdragon", "tensor"};
  const std::string name = Lowercase(soc);
  return std::ranges::any_of(
      kMarks, [&](const char* mark) { return name.find(mark) != std::string::npos; });
}

}  // namespace

std::vector<std::string> Abi::CLibraries(Imports imports) const {
  std::vector<std::string> sonames = {is_android() ? "libc.so" : "libc.so.6"};
  // Android has dlopen in a library of its own, and ARMv7's divisions in libc.
  if (imports.loads_vulkan && is_android()) sonames.emplace_back("libdl.so");
  if (imports.calls_maths) sonames.emplace_back(is_android() ? "libm.so" : "libm.so.6");
  if (imports.calls_maths && name == "linux-armhf") sonames.emplace_back("libgcc_s.so.1");
  return sonames;
}

std::vector<std::string> AbiNames() {
  std::vector<std::string> names;
  for (const Abi& abi : kAbis) names.emplace_back(abi.name);
  return names;
}

const Abi& FindAbi(std::string_view name) {
  const auto* const found = std::ranges::find(kAbis, name, &Abi::name);
  if (found != kAbis.end()) return *found;
  throw InputError("there is no ABI '{}'; use one of {}", name, Join(AbiNames(), ", "));
}

Isa UsualIsa(const Abi& abi) { return FindIsa(abi.arch == "x86_64" ? "sse4" : "neon", abi.arch); }

Isa LeastIsa(const Abi& abi) { return abi.is_android() ? UsualIsa(abi) : BaselineIsa(abi.arch); }

const Abi& AbiOf(const DeviceFacts& facts) {
  const bool is_android = facts.system.empty() ? IsPhoneChip(facts.soc) : facts.system == "android";
  for (const Abi& abi : kAbis) {
    if (abi.arch == facts.arch && abi.is_android() == is_android) return abi;
  }
  ReportBug("an architecture has no ABI");
}

}  // namespace tiletune
