#include "common/core_list.h"
#include "tuner/cli/commands.h"

namespace tiletune::cli {
namespace {

std::string DescribeCaches(const Json& cluster) {
  std::vector<std::string> sizes;
  for (const char* level : {"l1_bytes", "l2_bytes", "l3_bytes"}) {
    const int64_t bytes = cluster[level].is_null() ? 0 : cluster[level].get<int64_t>();
    const bool is_large = bytes % (1 << 20) == 0;
    sizes.push_back(bytes == 0
                        ? "-"
                        : fmt::format("{}{}", bytes >> (is_large ? 20 : 10), is_large ? 'M' : 'K'));
  }
  return Join(sizes, "/");
}

void PrintDevices(const Json& inventory) {
  const auto has_unit = [](const Json& device) { return device.contains("unit"); };
  const char* const agent = std::ranges::any_of(inventory["devices"], has_unit) ? "AGENT" : "";
  Table cpus = {
      {"DEVICE", agent, "CORES", "TYPE", "TOP CLOCK", "L1/L2/L3", "TEMP", "ISA", "FEATURES"}};
  Table gpus = {{"DEVICE", agent, "GPU", "DRIVER", "VULKAN", "TEMP", "TIMER"}};
  for (const Json& d : inventory["devices"]) {
    const std::string unit = d.value("unit", "");
    const std::string heat = d["celsius"].is_null() ? "-" : FormatCelsius(d["celsius"]);
    if (d["kind"] == Json("vulkan")) {
      gpus.push_back({d["id"], unit, d["name"], d["driver"], d["api_version"], heat, d["timer"]});
      continue;
    }
    const Json& cluster = inventory["clusters"][cpus.size() - 1];
    cpus.push_back({d["id"], unit, SpellCoreList(cluster["cpus"].get<std::vector<int>>()),
                    d["name"], cluster["max_khz"].is_null() ? "-" : FormatClock(cluster["max_khz"]),
                    DescribeCaches(cluster), heat,
                    d["isa"].is_null() ? "none" : d["isa"].get<std::string>(),
                    Join(cluster["features"].get<std::vector<std::string>>(), " ")});
  }
  PrintTable(cpus);
  if (gpus.size() == 1) return;
  fmt::print("\n");
  PrintTable(gpus);
}

}  // namespace

int DevicesCommand(Parser& p) {
  api::DevicesOptions options;
  const bool json = p.Parse(opt::ForDevices(options));

  const Json inventory = api::ListDevices(options, Console().context());
  json ? PrintJson(inventory) : PrintDevices(inventory);
  return inventory["unreachable"].empty() ? 0 : 1;
}

}  // namespace tiletune::cli
