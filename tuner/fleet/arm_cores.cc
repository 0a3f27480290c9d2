#include "tuner/fleet/arm_cores.h"

#include <cstdio>
#include <functional>
#include <map>
#include <set>

#include "common/error.h"

namespace tiletune {
namespace {

// The key is the implementer, then the part's three hex digits.
const std::map<uint64_t, std::string> kNames = {
    {0x41c05, "cortex-a5"},    {0x41c07, "cortex-a7"},   {0x41c08, "cortex-a8"},
    {0x41c09, "cortex-a9"},    {0x41c0e, "cortex-a17"},  {0x41c0f, "cortex-a15"},
    {0x41d03, "cortex-a53"},   {0x41d04, "cortex-a35"},  {0x41d05, "cortex-a55"},
    {0x41d07, "cortex-a57"},   {0x41d08, "cortex-a72"},  {0x41d09, "cortex-a73"},
    {0x41d0a, "cortex-a75"},   {0x41d0b, "cortex-a76"},  {0x41d0c, "neoverse-n1"},
    {0x41d0d, "cortex-a77"},   {0x41d40, "neoverse-v1"}, {0x41d41, "cortex-a78"},
    {0x41d44, "cortex-x1"},    {0x41d46, "cortex-a510"}, {0x41d47, "cortex-a710"},
    {0x41d48, "cortex-x2"},    {0x41d49, "neoverse-n2"}, {0x41d4d, "cortex-a715"},
    {0x41d4e, "cortex-x3"},    {0x41d4f, "neoverse-v2"}, {0x41d80, "cortex-a520"},
    {0x41d81, "cortex-a720"},  {0x41d82, "cortex-x4"},   {0x41d84, "neoverse-v3"},
    {0x41d85, "cortex-x925"},  {0x41d87, "cortex-a725"}, {0x41d8e, "neoverse-n3"},
    {0x41d42, "cortex-a78ae"}, {0x41d4b, "cortex-a78c"}, {0x41d4c, "cortex-x1c"},
    {0x41d01, "cortex-a32"},   {0x41c0d, "cortex-a12"},  {0x48d40, "cortex-a76"},
    {0x48d41, "cortex-a77"},   {0x4e003, "denver2"},     {0x4e004, "carmel"},
    {0x51001, "oryon"},        {0x5104d, "krait"},       {0x5106f, "krait"},
    {0x51201, "kryo"},         {0x51205, "kryo"},        {0x51211, "kryo"},
    {0x51800, "cortex-a73"},   {0x51801, "cortex-a53"},  {0x51802, "cortex-a75"},
    {0x51803, "cortex-a55"},   {0x51804, "cortex-a76"},  {0x51805, "cortex-a55"},
    {0x53001, "exynos-m1"},    {0x53002, "exynos-m3"},   {0x53003, "exynos-m4"},
    {0x53004, "exynos-m5"}};

std::vector<uint32_t> IdsWhere(const std::function<bool(const std::string& name)>& holds) {
  std::vector<uint32_t> ids;
  for (const auto& [id, name] : kNames) {
    if (holds(name)) ids.push_back(id);
  }
  return ids;
}

}  // namespace

std::string ArmCoreName(uint64_t implementer, uint64_t part) {
  const auto found = kNames.find(implementer << 12 | part);
  return found != kNames.end() ? found->second
                               : fmt::format("arm-{:02x}-{:03x}", implementer, part);
}

std::vector<uint32_t> ArmCoreIds(const std::string& name) {
  uint32_t implementer = 0;
  uint32_t part = 0;
  if (std::sscanf(name.c_str(), "arm-%x-%x", &implementer, &part) == 2)
    return {implementer << 12 | part};
  return IdsWhere([&](const std::string& known) { return known == name; });
}

bool IsInOrderCore(const std::string& name) {
  static const std::set<std::string> kInOrder = {"cortex-a5",  "cortex-a7",   "cortex-a8",
                                                 "cortex-a32", "cortex-a35",  "cortex-a53",
                                                 "cortex-a55", "cortex-a510", "cortex-a520"};
  return kInOrder.contains(name);
}

std::vector<uint32_t> InOrderCoreIds() { return IdsWhere(IsInOrderCore); }

bool IsEarlyCore(const std::string& name) {
  static const std::set<std::string> kEarly = {
      "cortex-a32", "cortex-a35", "cortex-a53", "cortex-a57", "cortex-a72",
      "cortex-a73", "denver2",    "exynos-m1",  "exynos-m3",  "kryo"};
  return kEarly.contains(name);
}

std::vector<uint32_t> EarlyCoreIds() { return IdsWhere(IsEarlyCore); }

}  // namespace tiletune
