#include <future>

#include "common/error.h"
#include "tuner/cli/campaign.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/tune_summary.h"
#include "tuner/cli/workload_list.h"
#include "tuner/fleet/processor.h"

namespace tiletune {
namespace {

constexpr int kUsualJobs = 4;

CompilePoolOptions CompilerFor(const Arguments& a, std::span<const LikeDevices> groups) {
  CompilePoolOptions options{
      .command = {std::filesystem::read_symlink("/proc/self/exe"), kCompileServerFlag}};
  int units = 0;
  for (const LikeDevices& group : groups) {
    for (const Member& member : group.members) {
      ++units;
      if (a.check_only || !member.agent || !member.agent->is_on_this_machine()) continue;
      const Device own = SelectDevice(member.agent->facts(), a.request);
      std::ranges::copy(WithSiblings(own.facts, own.cores),
                        std::back_inserter(options.timed_cores));
    }
  }
  options.jobs = a.jobs.value_or(std::max(kUsualJobs, units));
  return options;
}

int TuneAll(const Arguments& a) {
  if (a.total_seconds && (a.seconds || a.check_only)) {
    throw InputError("--total-time does not go with --time or --check-only; keep one");
  }
  const std::vector<NamedWorkload> entries = ReadNamedWorkloads(a.workloads);
  const std::vector<Workload> workloads = TakeShard(Distinct(entries), a.shard);
  ParseOverrides(a);  // A slip in these should not wait for the agents.
  if (workloads.empty()) {
    Note("this shard has no workloads");
    if (a.json) PrintJson({{"results", Json::array()}});
    return 0;
  }
  std::vector<LikeDevices> groups = ReachDevices(a);
  CompilePool compiler(CompilerFor(a, groups));
  std::vector<Campaign> campaigns;
  for (LikeDevices& group : groups)
    campaigns.emplace_back(a, workloads, CountWorkloads(entries), std::move(group),
                           groups.size() == 1);

  // A connection each, all opened before any writes.
  std::vector<std::optional<Log>> logs(campaigns.size());
  for (std::optional<Log>& log : logs) {
    if (!a.check_only) log = Log::ForWriting(a.db);
  }
  std::vector<std::future<bool>> outcomes;
  for (size_t i = 0; i < campaigns.size(); ++i) {
    outcomes.push_back(std::async(
        std::launch::async, [&, i] { return campaigns[i].Run(compiler, std::move(logs[i])); }));
  }
  bool all_succeeded = true;
  for (std::future<bool>& outcome : outcomes) all_succeeded = outcome.get() && all_succeeded;

  Json rows = Json::array();
  for (const Campaign& campaign : campaigns) {
    rows.insert(rows.end(), campaign.rows().begin(), campaign.rows().end());
    if (a.json || a.check_only || !all_succeeded) continue;
    fmt::print("\nTo export: {}\n", ExportCommandLine(a, campaign.device(), workloads));
  }
  if (a.json) PrintJson({{"results", rows}});
  return all_succeeded ? 0 : 1;
}

}  // namespace

Command TuneCommand() {
  return {"tune",
          "Search for the fastest correct kernel, and log every trial",
          "tune packed_dense:m=128,n=768,k=768",
          {Takes::kWorkloads, Takes::kSearch, Takes::kOverrides, Takes::kDevice, Takes::kAgent,
           Takes::kPatience, Takes::kLog, Takes::kJson},
          TuneAll};
}

}  // namespace tiletune
