#include "tuner/api/devices.h"

#include "tuner/api/machines.h"
#include "tuner/fleet/processor.h"

namespace tiletune::api {
namespace {

Json UnlessZero(int64_t number) { return number > 0 ? Json(number) : Json(); }

class Inventory {
 public:
  Inventory(bool shows_units, const Context& context)
      : shows_units_(shows_units), context_(context) {}

  void Add(const std::string& unit, const DeviceFacts& facts) {
    unit_ = unit;
    AddCpus(facts);
    AddGpus(facts);
  }

  void AddUnreachable(const std::string& unit) { json_["unreachable"].push_back(unit); }
  const Json& json() const { return json_; }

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
                 {"celsius", OrNull(cluster.celsius)}});
      json_["clusters"].push_back({{"device", id},
                                   {"name", cluster.name},
                                   {"cpus", cluster.cpus},
                                   {"core", cluster.core},
                                   {"max_khz", UnlessZero(cluster.max_khz)},
                                   {"l1_bytes", UnlessZero(cluster.l1_bytes)},
                                   {"l2_bytes", UnlessZero(cluster.l2_bytes_per_core)},
                                   {"l3_bytes", UnlessZero(cluster.l3_bytes)},
                                   {"features", features},
                                   {"celsius", OrNull(cluster.celsius)}});
    }

    const std::vector<int> unusable = processor.Unusable();
    if (unusable.empty()) return;
    json_["unused_cores"].push_back({{"label", LabelOf(facts)},
                                     {"offline", processor.offline},
                                     {"outside_cpuset", processor.forbidden}});
    context_.Note(fmt::format("on {}, {}, and will not be used", LabelOf(facts),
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
                 {"api_version", gpu.api_version},
                 {"isa", SelectDevice(facts, {GpuSelector(facts, i)}).target.isa.name},
                 {"timer", gpu.timer()},
                 {"celsius", OrNull(celsius)},
                 {"facts", facts.gpus[i]}});
    }
    if (facts.no_gpu_reason.empty()) return;
    json_["no_gpu"].push_back({{"label", LabelOf(facts)}, {"reason", facts.no_gpu_reason}});
    context_.Note(fmt::format("{} has no GPU: {}", LabelOf(facts), facts.no_gpu_reason));
  }

  void AddDevice(Json device) {
    if (shows_units_) device["unit"] = unit_;
    json_["devices"].push_back(device);
  }

  const bool shows_units_;
  const Context& context_;
  std::string unit_;
  Json json_ = {{"devices", Json::array()},
                {"clusters", Json::array()},
                {"unused_cores", Json::array()},
                {"no_gpu", Json::array()},
                {"unreachable", Json::array()}};
};

}  // namespace

Json ListDevices(const DevicesOptions& options, const Context& context) {
  const std::vector<Machine> machines = DescribeMachines(options, context, options.save_snapshot);
  Inventory inventory(machines.size() > 1, context);
  for (const auto& [unit, facts] : machines)
    facts ? inventory.Add(unit, *facts) : inventory.AddUnreachable(unit);
  return inventory.json();
}

}  // namespace tiletune::api
