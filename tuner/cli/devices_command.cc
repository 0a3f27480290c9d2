#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/machines.h"
#include "tuner/cli/output.h"
#include "tuner/fleet/processor.h"

namespace tiletune {
namespace {

void AddMachine(const DeviceFacts& facts, Json& result, Table& table) {
  const std::vector<Cluster> clusters = DescribeProcessor(facts).clusters;
  const std::vector<std::string> selectors = Selectors(facts);
  std::vector<std::string> isas;
  for (const Isa& isa : SupportedIsas(facts)) isas.emplace_back(isa.name);

  for (size_t i = 0; i < clusters.size(); ++i) {
    const Cluster& cluster = clusters[i];
    const std::string id = LabelOf(facts) + "/" + selectors[i];
    result["devices"].push_back({{"id", id},
                                 {"kind", "cpu"},
                                 {"name", cluster.core},
                                 {"arch", facts.arch},
                                 {"isas", isas}});
    result["clusters"].push_back(
        {{"device", id},
         {"name", cluster.name},
         {"cpus", cluster.cpus},
         {"core", cluster.core},
         {"max_khz", cluster.max_khz > 0 ? Json(cluster.max_khz) : Json()}});
    const double gigahertz = static_cast<double>(cluster.max_khz) / 1e6;
    table.push_back({id, SpellCoreList(cluster.cpus), cluster.core,
                     gigahertz > 0 ? fmt::format("{:.2f} GHz", gigahertz) : "unknown",
                     isas.empty() ? "none for " + facts.arch : Join(isas, " ")});
  }
}

int Devices(const Arguments& arguments) {
  const std::vector<DeviceFacts> machines = DescribeMachines(arguments);
  if (!arguments.save_snapshot.empty()) {
    if (machines.size() > 1) throw InputError("a snapshot is of one machine; give one --agent");
    WriteFile(arguments.save_snapshot, ToSnapshot(machines.front()));
  }
  Json result;
  Table table = {{"DEVICE", "CORES", "TYPE", "TOP CLOCK", "INSTRUCTION SETS"}};
  for (const DeviceFacts& facts : machines) AddMachine(facts, result, table);
  arguments.json ? PrintJson(result) : PrintTable(table);
  return 0;
}

}  // namespace

Command DevicesCommand() {
  return {"devices",
          "List what can be tuned",
          "devices --agent agent.json",
          {Takes::kAgent, Takes::kSnapshot, Takes::kSaveSnapshot, Takes::kLog, Takes::kJson},
          Devices};
}

}  // namespace tiletune
