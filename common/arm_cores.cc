#include "common/arm_cores.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>

namespace tiletune {
namespace {

constexpr int kInOrder = 1;
constexpr int kEarly = 2;
// Logs hold fingerprints that were made of its name. A new row must not have this.
constexpr int kByName = 4;

struct Core {
  // The implementer, then the part's three hex digits.
  uint32_t id;
  std::string_view name;
  // A rough guess at the work in a cycle, beside a Cortex-A53's.
  double per_clock;
  int traits = 0;
};

constexpr auto kCores = std::to_array<Core>({
    {0x41c05, "cortex-a5", 1, kInOrder | kByName},
    {0x41c07, "cortex-a7", 1, kInOrder | kByName},
    {0x41c08, "cortex-a8", 1, kInOrder | kByName},
    {0x41c09, "cortex-a9", 1.5, kByName},
    {0x41c0d, "cortex-a12", 2, kByName},
    {0x41c0e, "cortex-a17", 2, kByName},
    {0x41c0f, "cortex-a15", 2, kByName},
    {0x41d01, "cortex-a32", 1, kInOrder | kEarly | kByName},
    {0x41d02, "cortex-a34", 1, kInOrder | kEarly},
    {0x41d03, "cortex-a53", 1, kInOrder | kEarly | kByName},
    {0x41d04, "cortex-a35", 1, kInOrder | kEarly | kByName},
    {0x41d05, "cortex-a55", 1, kInOrder | kByName},
    {0x41d06, "cortex-a65", 1.5},
    {0x41d07, "cortex-a57", 2, kEarly | kByName},
    {0x41d08, "cortex-a72", 2, kEarly | kByName},
    {0x41d09, "cortex-a73", 2, kEarly | kByName},
    {0x41d0a, "cortex-a75", 2.2, kByName},
    {0x41d0b, "cortex-a76", 2.5, kByName},
    {0x41d0c, "neoverse-n1", 2.5, kByName},
    {0x41d0d, "cortex-a77", 2.7, kByName},
    {0x41d0e, "cortex-a76ae", 2.5},
    {0x41d40, "neoverse-v1", 3.4, kByName},
    {0x41d41, "cortex-a78", 2.8, kByName},
    {0x41d42, "cortex-a78ae", 2.8, kByName},
    {0x41d43, "cortex-a65ae", 1.5},
    {0x41d44, "cortex-x1", 3.4, kByName},
    {0x41d46, "cortex-a510", 1, kInOrder | kByName},
    {0x41d47, "cortex-a710", 2.9, kByName},
    {0x41d48, "cortex-x2", 3.6, kByName},
    {0x41d49, "neoverse-n2", 2.9, kByName},
    {0x41d4a, "neoverse-e1", 1.5},
    {0x41d4b, "cortex-a78c", 2.8, kByName},
    {0x41d4c, "cortex-x1c", 3.4, kByName},
    {0x41d4d, "cortex-a715", 3, kByName},
    {0x41d4e, "cortex-x3", 3.8, kByName},
    {0x41d4f, "neoverse-v2", 3.8, kByName},
    {0x41d80, "cortex-a520", 1, kInOrder | kByName},
    {0x41d81, "cortex-a720", 3.1, kByName},
    {0x41d82, "cortex-x4", 4.1, kByName},
    {0x41d83, "neoverse-v3ae", 4.1},
    {0x41d84, "neoverse-v3", 4.1, kByName},
    {0x41d85, "cortex-x925", 4.5, kByName},
    {0x41d87, "cortex-a725", 3.2, kByName},
    {0x41d88, "cortex-a520ae", 1, kInOrder},
    {0x41d89, "cortex-a720ae", 3.1},
    {0x41d8a, "c1-nano", 1, kInOrder},
    {0x41d8b, "c1-pro", 3.3},
    {0x41d8c, "c1-ultra", 4.8},
    {0x41d8e, "neoverse-n3", 3.1, kByName},
    {0x41d8f, "cortex-a320", 1, kInOrder},
    {0x41d90, "c1-premium", 4.3},
    {0x41d96, "c2-ultra", 5},
    {0x48d01, "taishan-v110", 2.5},
    {0x48d02, "taishan-v120", 3.2},
    {0x48d03, "taishan-d03", 3.4},
    {0x48d06, "taishan-d06", 3.4},
    {0x48d22, "taishan-d22", 3.2},
    {0x48d40, "cortex-a76", 2.5, kByName},
    {0x48d41, "cortex-a77", 2.7, kByName},
    {0x48d42, "taishan-d42", 2.5},
    {0x4e003, "denver2", 2, kEarly | kByName},
    {0x4e004, "carmel", 2.2, kByName},
    {0x51001, "oryon", 4.1, kByName},
    {0x51002, "oryon-v3", 4.3},
    {0x5104d, "krait", 1.5, kByName},
    {0x5106f, "krait", 1.5, kByName},
    {0x51201, "kryo", 2, kEarly | kByName},
    {0x51205, "kryo", 2, kEarly | kByName},
    {0x51211, "kryo", 2, kEarly | kByName},
    {0x51800, "cortex-a73", 2, kEarly | kByName},
    {0x51801, "cortex-a53", 1, kInOrder | kEarly | kByName},
    {0x51802, "cortex-a75", 2.2, kByName},
    {0x51803, "cortex-a55", 1, kInOrder | kByName},
    {0x51804, "cortex-a76", 2.5, kByName},
    {0x51805, "cortex-a55", 1, kInOrder | kByName},
    {0x53001, "exynos-m1", 2, kEarly | kByName},
    {0x53002, "exynos-m3", 2.5, kEarly | kByName},
    {0x53003, "exynos-m4", 2.7, kByName},
    {0x53004, "exynos-m5", 2.8, kByName},
    {0x61020, "icestorm-a14", 2.5},
    {0x61021, "firestorm-a14", 4.1},
    {0x61022, "icestorm-m1", 2.5},
    {0x61023, "firestorm-m1", 4.1},
    {0x61024, "icestorm-m1-pro", 2.5},
    {0x61025, "firestorm-m1-pro", 4.1},
    {0x61028, "icestorm-m1-max", 2.5},
    {0x61029, "firestorm-m1-max", 4.1},
    {0x61030, "blizzard-a15", 2.5},
    {0x61031, "avalanche-a15", 4.1},
    {0x61032, "blizzard-m2", 2.5},
    {0x61033, "avalanche-m2", 4.1},
    {0x61034, "blizzard-m2-pro", 2.5},
    {0x61035, "avalanche-m2-pro", 4.1},
    {0x61036, "sawtooth-a16", 2.5},
    {0x61037, "everest-a16", 4.3},
    {0x61038, "blizzard-m2-max", 2.5},
    {0x61039, "avalanche-m2-max", 4.1},
});

const Core* Find(std::string_view name) {
  const auto* const found = std::ranges::find(kCores, name, &Core::name);
  return found == kCores.end() ? nullptr : found;
}

bool Has(std::string_view name, int trait) {
  return Find(name) != nullptr && (Find(name)->traits & trait) != 0;
}

std::vector<uint32_t> IdsWhere(const std::function<bool(const Core&)>& holds) {
  std::vector<uint32_t> ids;
  for (const Core& core : kCores) {
    if (holds(core)) ids.push_back(core.id);
  }
  return ids;
}

std::string NumberOf(uint64_t id) { return fmt::format("arm-{:02x}-{:03x}", id >> 12, id & 0xfff); }

}  // namespace

std::string ArmCoreName(uint64_t implementer, uint64_t part) {
  const uint64_t id = implementer << 12 | part;
  const auto* const found = std::ranges::find(kCores, id, &Core::id);
  return found != kCores.end() ? std::string(found->name) : NumberOf(id);
}

std::string LastingCoreName(const std::string& name) {
  return Find(name) == nullptr || Has(name, kByName) ? name : NumberOf(Find(name)->id);
}

std::vector<uint32_t> ArmCoreIds(const std::string& name) {
  uint32_t implementer = 0;
  uint32_t part = 0;
  if (std::sscanf(name.c_str(), "arm-%x-%x", &implementer, &part) == 2)
    return {implementer << 12 | part};
  return IdsWhere([&](const Core& core) { return core.name == name; });
}

std::optional<double> WorkPerClock(const std::string& name) {
  return Find(name) != nullptr ? std::optional(Find(name)->per_clock) : std::nullopt;
}

bool IsInOrderCore(const std::string& name) { return Has(name, kInOrder); }

std::vector<uint32_t> InOrderCoreIds() {
  return IdsWhere([](const Core& core) { return Has(core.name, kInOrder); });
}

bool IsEarlyCore(const std::string& name) { return Has(name, kEarly); }

std::vector<uint32_t> EarlyCoreIds() {
  return IdsWhere([](const Core& core) { return Has(core.name, kEarly); });
}

}  // namespace tiletune
