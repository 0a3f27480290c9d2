#include <filesystem>

#include "common/error.h"
#include "common/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/lookup.h"
#include "tuner/cli/output.h"
#include "tuner/cli/workload_list.h"

namespace tiletune {
namespace {

void PrintRecords(std::span<const LoggedBest> found) {
  Table table = {{"WORKLOAD", "DEVICE", "THREADS", "ISA", "TIME", "GFLOP/S", "CONFIG"}};
  for (const auto& [r, device] : found) {
    table.push_back({r.workload, r.device, std::to_string(r.threads), r.isa,
                     FormatSeconds(r.time.seconds), FormatGflops(r.gflops),
                     r.config + (r.is_final ? "" : " (search cut short)")});
  }
  if (!found.empty()) PrintTable(table);
}

// Cores that no machine in the log has are a mistake, and not a missing result.
void CheckSelector(const Arguments& arguments, const Log& log) {
  std::optional<InputError> complaint;
  for (const LoggedDevice& logged : log.Devices(std::nullopt)) {
    try {
      SelectDevice(logged.facts, {ParseDeviceName(arguments.request.device).selector});
      return;
    } catch (const InputError& error) {
      complaint = error;
    }
  }
  if (complaint) throw InputError(*complaint);
}

std::string ExplainEmptiness(const Arguments& arguments, const Log& log) {
  if (!std::filesystem::exists(arguments.db)) {
    return fmt::format("there is no log '{}'; run tune first, or name one with --db", arguments.db);
  }
  std::vector<std::string> names;
  for (const LoggedDevice& logged : log.Devices(std::nullopt)) {
    if (std::ranges::count(names, logged.name) == 0) names.push_back(logged.name);
  }
  return fmt::format("'{}' has no such results; its devices are: {}", arguments.db,
                     names.empty() ? "none" : Join(names, ", "));
}

int Best(const Arguments& arguments) {
  const std::vector<Workload> workloads = ReadWorkloads(arguments.workloads);
  const Log log = Log::ForReading(arguments.db);
  CheckSelector(arguments, log);
  std::vector<LoggedBest> found;
  std::vector<std::string> missing;
  if (workloads.empty()) {
    found = FindBest(arguments, std::nullopt, log);
    if (found.empty()) Note(ExplainEmptiness(arguments, log));
  }
  for (const Workload& workload : workloads) {
    const std::vector<LoggedBest> own = FindBest(arguments, workload, log);
    found.insert(found.end(), own.begin(), own.end());
    if (!own.empty()) continue;
    missing.push_back(Spell(workload));
    Note(fmt::format("'{}' has no result for {}: {}", arguments.db, missing.back(),
                     ExplainAbsence(workload, log)));
  }

  if (arguments.json) {
    Json rows = Json::array();
    for (const LoggedBest& best : found) rows.push_back(ToJson(best.record));
    PrintJson({{"results", rows}, {"missing", missing}});
  } else {
    PrintRecords(found);
  }
  return missing.empty() ? 0 : 1;
}

}  // namespace

Command BestCommand() {
  return {"best",
          "List the best configs in the log; needs no device",
          "best --threads 1 --json",
          {Takes::kOptionalWorkloads, Takes::kDevice, Takes::kLog, Takes::kJson},
          Best};
}

}  // namespace tiletune
