#include "common/core_list.h"
#include "tuner/api/machines.h"
#include "tuner/cli/commands.h"
#include "tuner/fleet/processor.h"

namespace tiletune::cli {
namespace {

Json UnlessZero(int64_t number) { return number > 0 ? Json(number) : Json(); }

std::string DescribeCaches(const Cluster& cluster) {
  std::vector<std::string> sizes;
  for (const int64_t bytes : {cluster.l1_bytes, cluster.l2_bytes_per_core, cluster.l3_bytes}) {
    const bool is_large = bytes > 0 && bytes % (1 << 20) == 0;
    sizes.push_back(bytes == 0
                        ? "-"
                        : fmt::format("{}{}", bytes >> (is_large ? 20 : 10), is_large ? 'M' : 'K'));
  }
  return Join(sizes, "/");
}

std::string DescribeHeat(std::optional<double> celsius) {
  return celsius ? FormatCelsius(*celsius) : "-";
}

class Inventory {
 public:
  explicit Inventory(bool shows_units) : shows_units_(shows_units) {}

  void Add(const std::string& unit, const DeviceFacts& facts) {
    unit_ = unit;
    AddCpus(facts);
    AddGpus(facts);
  }

  void AddUnreachable(const std::string& unit) { json_["unreachable"].push_back(unit); }
  bool has_unreachable() const { return !json_["unreachable"].empty(); }

  void Print(bool as_json) const {
    as_json ? PrintJson(json_) : PrintTable(cpus_);
    if (!as_json && gpus_.size() > 1) {
      fmt::print("\n");
      PrintTable(gpus_);
    }
    for (const std::string& note : notes_) Note(note);
  }

 private:
  void AddCpus(const DeviceFacts& facts) {
    const Processor processor = DescribeProcessor(facts);
    const std::vector<std::string> selectors = Selectors(facts);
    const std::vector<std::string> features(processor.features.begin(), processor.features.end());
    const std::vector<Isa> supported = SupportedIsas(facts);
    std::vector<std::string> isas;
    for (const Isa& isa : supported) isas.emplace_back(isa.name);

    for (size_t i = 0; i < selectors.size(); ++i) {
      const Cluster& cluster = processor.clusters[i];
      const std::string id = LabelOf(facts) + "/" + selectors[i];
      const std::string best =
          isas.empty() ? "none" : SelectDevice(facts, {selectors[i]}).target.isa.name;
      AddDevice({{"id", id},
                 {"kind", "cpu"},
                 {"name", cluster.core},
                 {"arch", facts.arch},
                 {"isas", isas},
                 {"isa", isas.empty() ? Json() : Json(best)},
                 {"triple", isas.empty() ? Json() : Json(supported.back().Triple())},
                 {"celsius", api::OrNull(cluster.celsius)}});
      json_["clusters"].push_back({{"device", id},
                                   {"name", cluster.name},
                                   {"cpus", cluster.cpus},
                                   {"core", cluster.core},
                                   {"max_khz", UnlessZero(cluster.max_khz)},
                                   {"l1_bytes", UnlessZero(cluster.l1_bytes)},
                                   {"l2_bytes", UnlessZero(cluster.l2_bytes_per_core)},
                                   {"l3_bytes", UnlessZero(cluster.l3_bytes)},
                                   {"features", features},
                                   {"celsius", api::OrNull(cluster.celsius)}});
      cpus_.push_back({id, AgentCell(unit_), SpellCoreList(cluster.cpus), cluster.core,
                       cluster.max_khz > 0 ? FormatClock(cluster.max_khz) : "-",
                       DescribeCaches(cluster), DescribeHeat(cluster.celsius), best,
                       Join(features, " ")});
    }

    std::vector<int> unusable = processor.offline;
    unusable.insert(unusable.end(), processor.forbidden.begin(), processor.forbidden.end());
    if (unusable.empty()) return;
    json_["unused_cores"].push_back({{"label", LabelOf(facts)},
                                     {"offline", processor.offline},
                                     {"outside_cpuset", processor.forbidden}});
    notes_.push_back(fmt::format("on {}, {}, and will not be used", LabelOf(facts),
                                 ExplainUnusable(processor, unusable)));
  }

  void AddGpus(const DeviceFacts& facts) {
    for (int i = 0; i < std::ssize(facts.gpus); ++i) {
      const GpuInfo gpu = DescribeGpu(facts, i);
      const std::string id = LabelOf(facts) + "/" + GpuSelector(facts, i);
      // A discrete GPU has a sensor of its own, which sysfs may not show.
      const auto celsius =
          gpu.limits.kind == GpuKind::kDiscrete ? std::nullopt : Hottest(facts, "gpu");
      AddDevice({{"id", id},
                 {"kind", "vulkan"},
                 {"name", gpu.name},
                 {"driver", gpu.driver},
                 {"isa", SelectDevice(facts, {GpuSelector(facts, i)}).target.isa.name},
                 {"timer", gpu.timer()},
                 {"celsius", api::OrNull(celsius)},
                 {"facts", facts.gpus[i]}});
      gpus_.push_back({id, AgentCell(unit_), gpu.name, gpu.driver, gpu.api_version,
                       DescribeHeat(celsius), gpu.timer()});
    }
    if (facts.no_gpu_reason.empty()) return;
    json_["no_gpu"].push_back({{"label", LabelOf(facts)}, {"reason", facts.no_gpu_reason}});
    notes_.push_back(fmt::format("{} has no GPU: {}", LabelOf(facts), facts.no_gpu_reason));
  }

  void AddDevice(Json device) {
    if (shows_units_) device["unit"] = unit_;
    json_["devices"].push_back(device);
  }

  std::string AgentCell(const std::string& text) const { return shows_units_ ? text : ""; }

  const bool shows_units_;
  std::string unit_;
  Json json_ = {{"devices", Json::array()},
                {"clusters", Json::array()},
                {"unused_cores", Json::array()},
                {"no_gpu", Json::array()},
                {"unreachable", Json::array()}};
  Table cpus_ = {{"DEVICE", AgentCell("AGENT"), "CORES", "TYPE", "TOP CLOCK", "L1/L2/L3", "TEMP",
                  "ISA", "FEATURES"}};
  Table gpus_ = {{"DEVICE", AgentCell("AGENT"), "GPU", "DRIVER", "VULKAN", "TEMP", "TIMER"}};
  std::vector<std::string> notes_;
};

}  // namespace

int DevicesCommand(Parser& p) {
  api::DeviceOptions options;
  std::string save_snapshot;
  AddAgents(p, options);
  AddSnapshot(p, options);
  p.Text("--save-snapshot", save_snapshot, "FILE", "Write the device's facts to a file");
  AddLog(p, options.db);
  const bool json = p.Parse();

  const std::vector<api::Machine> machines =
      api::DescribeMachines(options, Console().context(), save_snapshot);
  Inventory inventory(machines.size() > 1);
  for (const auto& [unit, facts] : machines)
    facts ? inventory.Add(unit, *facts) : inventory.AddUnreachable(unit);
  inventory.Print(json);
  return inventory.has_unreachable() ? 1 : 0;
}

}  // namespace tiletune::cli
