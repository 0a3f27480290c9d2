#include "tuner/export/dispatch.h"

#include <fmt/format.h>

#include <algorithm>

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

int RankOf(const Variant& variant) { return variant.device().target.isa.Rank(); }

bool IsLittle(const Variant& variant) {
  return IsInOrderCore(FastestCluster(variant.device()).core);
}

// A function that gives 0, unless later rules overrule the earlier ones.
class Rules {
 public:
  // These three return a condition.
  std::string Runs(const Isa& isa) {
    definitions_ += fmt::format("define private i32 @runs.{}() nounwind {{\n{}}}\n", isa.Rank(),
                                SupportedBody(isa));
    return Let(
        fmt::format("icmp ne i32 {}, 0", Let(fmt::format("call i32 @runs.{}()", isa.Rank()))));
  }

  std::string AndHasCore(const std::string& condition, const std::vector<uint32_t>& ids) {
    return Let(fmt::format("and i1 {}, {}", condition, AnyCore(ids, true)));
  }

  std::string AndHasOnly(const std::string& condition, const std::vector<uint32_t>& ids) {
    const std::string has_some = AndHasCore(condition, ids);
    return Let(fmt::format("select i1 {}, i1 false, i1 {}", AnyCore(ids, false), has_some));
  }

  void Overrule(const std::string& condition, size_t index) {
    choice_ = Let(fmt::format("select i1 {}, i32 {}, i32 {}", condition, index, choice_));
  }

  std::string Define() const {
    return fmt::format("{}define private i32 @choose.variant() nounwind {{\n{}  ret i32 {}\n}}\n",
                       definitions_, body_, choice_);
  }

 private:
  std::string Let(const std::string& instruction) {
    std::string name = fmt::format("%value{}", count_++);
    body_ += fmt::format("  {} = {}\n", name, instruction);
    return name;
  }

  std::string AnyCore(std::vector<uint32_t> ids, bool listed) {
    ids.push_back(0);
    definitions_ += fmt::format("@core.ids{} = private constant [{} x i32] [i32 {}]\n", count_,
                                ids.size(), fmt::join(ids, ", i32 "));
    return Let(fmt::format("call i1 @any.core(ptr @core.ids{}, i1 {})", count_, listed));
  }

  std::string definitions_;
  std::string body_;
  std::string choice_ = "0";
  int count_ = 0;
};

}  // namespace

Arrangement ArrangeVariants(std::vector<Device> devices) {
  std::ranges::stable_sort(devices, std::greater(), [](const Device& device) {
    const Cluster cluster = FastestCluster(device);
    return std::tuple(device.target.isa.Rank(), !IsInOrderCore(cluster.core), cluster.max_khz);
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
      arranged.hidden.emplace_back(device, *rival);
    }
  }
  return arranged;
}

std::string DefineChoice(std::span<const Variant> variants) {
  Require(RankOf(variants.back()) == 0, "no variant runs anywhere");
  Rules rules;
  const auto choose_among = [&](size_t first, size_t end, const std::string& condition) {
    rules.Overrule(condition, first);
    if (end - first == 1) return;
    for (size_t i = end; i-- > first;)
      rules.Overrule(rules.AndHasCore(condition, IdsOf(variants[i].device())), i);
  };
  for (size_t end = variants.size(), first = 0; end > 0; end = first) {
    const Isa& isa = variants[end - 1].device().target.isa;
    first = std::ranges::find(variants, isa.Rank(), RankOf) - variants.begin();
    const size_t little =
        end - std::ranges::count_if(variants.subspan(first, end - first), IsLittle);
    const std::string runs = rules.Runs(isa);
    const bool is_mixed = first < little && little < end;
    choose_among(first, is_mixed ? little : end, runs);
    if (is_mixed) choose_among(little, end, rules.AndHasOnly(runs, InOrderCoreIds()));
  }
  return rules.Define() + std::string(kChooseOnce);
}

}  // namespace tiletune
