#include "tuner/fleet/cpu_files.h"

#include <sched.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "common/arm_cores.h"
#include "common/core_list.h"
#include "common/text.h"

namespace tiletune {
namespace {

// cpufreq's lists have spaces where the others have commas.
std::vector<int> CoresIn(std::string text) {
  std::ranges::replace(text, ' ', ',');
  return ParseCoreList(text).value_or(std::vector<int>());
}

std::optional<int64_t> ParseHex(std::string_view text) {
  return text.starts_with("0x") ? ParseInteger(text.substr(2), 16) : std::nullopt;
}

std::string NameOfMidr(uint64_t midr) { return ArmCoreName(midr >> 24 & 0xff, midr >> 4 & 0xfff); }

}  // namespace

std::vector<uint32_t> CoreIds(const std::string& type) {
  const size_t numbers = type.rfind('(');
  uint32_t family = 0;
  uint32_t model = 0;
  const bool is_x86 = numbers != std::string::npos &&
                      std::sscanf(&type[numbers], "(family %u, model %u)", &family, &model) == 2;
  return is_x86 ? std::vector{family << 12 | model} : ArmCoreIds(type);
}

CpuFiles::CpuFiles(const DeviceFacts& facts) : facts_(facts) {
  int64_t core = -1;
  for (const std::string& line : Split(facts.File("/proc/cpuinfo"), '\n')) {
    const size_t colon = line.find(':');
    if (colon == std::string::npos) continue;
    const std::string field(Trim(line.substr(0, colon)));
    const std::string value(Trim(line.substr(colon + 1)));
    if (field == "processor") core = ParseInteger(value).value_or(-1);
    info_[core >= 0 && core < CPU_SETSIZE ? static_cast<int>(core) : -1][field] = value;
  }
}

std::vector<int> CpuFiles::Cores(const std::string& list) const {
  std::vector<int> cores = CoresIn(facts_.File("/sys/devices/system/cpu/" + list));
  if (!cores.empty() || list != "present") return cores;
  for (const auto& [core, fields] : info_) {
    if (core >= 0) cores.push_back(core);
  }
  return cores;
}

std::vector<std::string> CpuFiles::Values(const std::string& field) const {
  std::vector<std::string> values;
  for (const auto& [core, fields] : info_) {
    if (fields.contains(field)) values.push_back(fields.at(field));
  }
  return values;
}

std::string CpuFiles::Value(const std::string& field) const {
  const std::vector<std::string> values = Values(field);
  return values.empty() ? "" : values.back();
}

// A core that is offline may hide its type and its clock, which are those of its clock's domain.
std::string CpuFiles::Type(int core) const {
  for (const int peer : ClockDomain(core)) {
    if (std::string type = OwnType(peer); type != kUnknownCore) return type;
  }
  return kUnknownCore;
}

int64_t CpuFiles::MaxKhz(int core) const {
  for (const int peer : ClockDomain(core)) {
    const int64_t khz = ParseInteger(File(peer, "cpufreq/cpuinfo_max_freq")).value_or(0);
    if (khz > 0) return khz;
  }
  return 0;
}

int64_t CpuFiles::Capacity(int core) const {
  return std::max<int64_t>(ParseInteger(File(core, "cpu_capacity")).value_or(0), 0);
}

std::vector<int> CpuFiles::Siblings(int core) const {
  return CoresIn(File(core, "topology/thread_siblings_list"));
}

CpuFiles::Cache CpuFiles::DataCache(int core, int level) const {
  for (int index = 0; index < 8; ++index) {
    const auto file = [&](const char* name) {
      return File(core, fmt::format("cache/index{}/{}", index, name));
    };
    if (ParseInteger(file("level")) != level || file("type") == "Instruction") continue;
    const std::string size = file("size");
    const int64_t kib = ParseInteger(size.substr(0, size.find('K'))).value_or(0);
    const int64_t threads = std::max<int64_t>(std::ssize(Siblings(core)), 1);
    return {std::clamp<int64_t>(kib, 0, 1 << 21) * 1024,
            std::max<int64_t>(std::ssize(CoresIn(file("shared_cpu_list"))) / threads, 1)};
  }
  return {};
}

std::string CpuFiles::File(int core, const std::string& name) const {
  return facts_.File(fmt::format("/sys/devices/system/cpu/cpu{}/{}", core, name));
}

// The core itself comes first.
std::vector<int> CpuFiles::ClockDomain(int core) const {
  std::vector<int> domain = CoresIn(File(core, "cpufreq/related_cpus"));
  for (auto other = info_.begin(); domain.empty() && other != info_.end(); ++other) {
    const std::vector<int> theirs = CoresIn(File(other->first, "cpufreq/related_cpus"));
    if (std::ranges::count(theirs, core) > 0) domain = theirs;
  }
  domain.insert(domain.begin(), core);
  return domain;
}

std::string CpuFiles::OwnType(int core) const {
  if (const auto midr = ParseHex(File(core, "regs/identification/midr_el1")))
    return NameOfMidr(*midr);
  if (facts_.midrs.contains(core)) return NameOfMidr(facts_.midrs.at(core));

  Fields own = info_.contains(core) ? info_.at(core) : Fields();
  // An old kernel ends its list with the type of whichever core happened to read it.
  const bool has_one_entry = Values("CPU part").size() == 1 && Values("processor").size() != 1;
  if (has_one_entry && !HasOneTopClock()) return kUnknownCore;
  const auto implementer =
      ParseHex(has_one_entry ? Value("CPU implementer") : own["CPU implementer"]);
  const auto part = ParseHex(has_one_entry ? Value("CPU part") : own["CPU part"]);
  if (implementer && part) return ArmCoreName(*implementer & 0xff, *part & 0xfff);

  if (facts_.arch != "x86_64" || own["cpu family"].empty()) return kUnknownCore;
  // A virtual machine's model name may be the same for several generations.
  return fmt::format("{} (family {}, model {})", own["model name"], own["cpu family"],
                     own["model"]);
}

bool CpuFiles::HasOneTopClock() const {
  std::set<int64_t> clocks;
  for (const int core : Cores("present")) clocks.insert(MaxKhz(core));
  clocks.erase(0);
  return clocks.size() <= 1;
}

}  // namespace tiletune
