#include "tuner/export/dispatch.h"

#include <algorithm>
#include <ranges>

#include "common/error.h"
#include "tuner/export/processor_tests.h"
#include "tuner/fleet/arm_cores.h"
#include "tuner/fleet/cpu_files.h"
#include "tuner/fleet/processor.h"

namespace tiletune {
namespace {

// Threads on unlike cores may race to choose. All must agree, as a packed weight is one variant's.
constexpr std::string_view kChooseOnce = R"(
@chosen.index = private global i32 -1

define private i32 @chosen.variant() nounwind {
  %known = load atomic i32, ptr @chosen.index monotonic, align 4
  %is_known = icmp sge i32 %known, 0
  br i1 %is_known, label %done, label %choose
done:
  ret i32 %known
choose:
  %own = call i32 @choose.variant()
  cmpxchg ptr @chosen.index, i32 -1, i32 %own monotonic monotonic
  %agreed = load atomic i32, ptr @chosen.index monotonic, align 4
  ret i32 %agreed
}
)";

Cluster FastestCluster(const Device& device) {
  for (const Cluster& cluster : DescribeProcessor(device.facts).clusters) {
    if (std::ranges::count(cluster.cpus, device.cores.front()) > 0) return cluster;
  }
  ReportBug("a device's core is in no cluster");
}

std::vector<uint32_t> IdsOf(const Device& device) {
  if (!CanIdentifyCores(device.target.isa.arch)) return {};
  return CoreIds(FastestCluster(device).core);
}

int LevelOf(const Variant& variant) { return variant.device().target.isa.Level(); }

}  // namespace

Arrangement ArrangeVariants(std::vector<Device> devices) {
  std::ranges::stable_sort(devices, std::greater(), [](const Device& device) {
    const Cluster cluster = FastestCluster(device);
    return std::tuple(device.target.isa.Level(), !IsInOrderCore(cluster.core), cluster.max_khz);
  });
  Arrangement arranged;
  for (const Device& device : devices) {
    const std::vector<uint32_t> ids = IdsOf(device);
    const auto rival = std::ranges::find_if(arranged.devices, [&](const Device& earlier) {
      return earlier.target.isa.name == device.target.isa.name &&
             (ids.empty() || ids == IdsOf(earlier));
    });
    if (rival == arranged.devices.end()) {
      arranged.devices.push_back(device);
    } else {
      arranged.hidden.emplace_back(device, rival->name);
    }
  }
  return arranged;
}

// From the last variant to the first, each that suits overrules the choice so far.
std::string DefineChoice(std::span<const Variant> variants) {
  Require(LevelOf(variants.back()) == 0, "no variant runs anywhere");
  std::string tests;
  std::string body;
  std::string choice = "0";
  int count = 0;
  const auto overrule = [&](const std::string& test, size_t index, const Isa& isa) {
    body += fmt::format(R"(  %passed{0} = {1}
  %suits{0} = and i1 %passed{0}, %runs_{2}
  %choice{0} = select i1 %suits{0}, i32 {3}, i32 {4}
)",
                        count, test, isa.name, index, choice);
    choice = fmt::format("%choice{}", count++);
  };
  for (size_t end = variants.size(), first = 0; end > 0; end = first) {
    const Isa& isa = variants[end - 1].device().target.isa;
    first = std::ranges::find(variants, isa.Level(), LevelOf) - variants.begin();
    tests += fmt::format("define private i32 @runs.{}() nounwind {{\n{}}}\n", isa.name,
                         SupportedBody(isa));
    body += fmt::format(
        "  %has_{0} = call i32 @runs.{0}()\n  %runs_{0} = icmp ne i32 %has_{0}, 0\n", isa.name);
    overrule("freeze i1 true", first, isa);
    if (end - first == 1) continue;
    for (const size_t index : std::views::iota(first, end) | std::views::reverse) {
      for (const uint32_t id : IdsOf(variants[index].device()))
        overrule(fmt::format("call i1 @has.core(i32 {})", id), index, isa);
    }
  }
  // Only a library that asks has the test, and imports what it needs.
  if (body.find("@has.core") != std::string::npos)
    tests += DefineCoreTest(variants[0].device().target.isa.arch);
  return fmt::format("{}{}define private i32 @choose.variant() nounwind {{\n{}  ret i32 {}\n}}\n",
                     tests, kChooseOnce, body, choice);
}

}  // namespace tiletune
