#include <future>

#include "common/clock.h"
#include "common/error.h"
#include "common/text.h"
#include "kernels/program/build.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/machines.h"
#include "tuner/cli/tune_summary.h"
#include "tuner/cli/workload_list.h"
#include "tuner/fleet/processor.h"

namespace tiletune {
namespace {

constexpr double kLongCheckConfigs = 1e4;
constexpr double kUsualFinalsSeconds = 1.5;
constexpr int kUsualJobs = 4;

RunSettings Settings(const Arguments& a) {
  const std::string usual_strategy = a.check_only ? "random" : "descent";
  return {.space = Normalize(Join(a.splits, ";") + ";" + Join(a.pins, ",")),
          .strategy = a.strategy.empty() ? usual_strategy : a.strategy,
          .seed = a.seed};
}

// All the workloads, on one kind of device.
class Campaign {
 public:
  // Bad input shows here: before the first search, and before a log is created.
  Campaign(const Arguments& a, std::span<const Workload> workloads, LikeDevices devices,
           bool is_alone)
      : a_(a), workloads_(workloads), devices_(std::move(devices)), is_alone_(is_alone) {
    for (const Workload& workload : workloads) {
      spaces_.push_back(SearchSpace({workload, device().target}, ParseOverrides(a)));
      CheckFits(devices_, workload);
    }
  }

  const Device& device() const { return devices_.device; }
  const Json& rows() const { return rows_; }

  // Returns whether every search succeeded. The devices are free again afterwards.
  bool Run(Compiler& compiler, std::optional<Log> log) try {
    if (log && device().facts.arch != "x86_64" && device().facts.celsius.empty()) {
      Note(fmt::format("{} shows no temperature, so throttling may go unseen", device().name));
    }
    ProgressLine line(is_alone_ ? "  " : fmt::format("  {}: ", device().name));
    Team team(std::move(devices_.members), SettingsFor(a_, device(), line));
    bool all_succeeded = true;
    for (size_t i = 0; i < workloads_.size(); ++i) {
      const Stopwatch wall;
      const Task task{workloads_[i], device(), a_.cache};
      const auto report = [&](const Progress& p) { line.Update(p, Flops(task.workload)); };
      const Search search{task, spaces_[i], Settings(a_), {a_.trials, a_.seconds}, report};
      std::optional<SearchResult> result = log ? Recall(search, *log, compiler) : std::nullopt;
      if (!result) {
        Announce(i, search);
        result = Conduct(search, log, compiler, team);
        line.Clear();
      }
      rows_.push_back(ResultToJson(task, *result, wall.Seconds()));
      all_succeeded = Summarize(a_, search, *result, wall.Seconds()) && all_succeeded;
    }
    return all_succeeded;
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    if (is_alone_) throw;
    Note(fmt::format("tiletune: {}: {}", device().name, error.what()));
    return false;
  }

 private:
  // After an upgrade of LLVM a config may give other code, which has to be checked and timed.
  std::optional<SearchResult> Recall(const Search& search, Log& log, Compiler& compiler) const {
    std::optional<SearchResult> finished = FindFinished(search, log);
    if (!finished || !finished->best) return std::nullopt;
    const OrFailure<Program> built =
        compiler.Compile({search.task.workload, device().target}, finished->best->config);
    const auto* program = std::get_if<Program>(&built);
    if (program == nullptr || HashOf(*program) != finished->best->program_hash) return std::nullopt;
    return finished;
  }

  void Announce(size_t index, const Search& search) const {
    const std::string position =
        workloads_.size() == 1 ? "" : fmt::format("[{}/{}] ", index + 1, workloads_.size());
    Note(fmt::format("{}{} {}", position, a_.check_only ? "checking" : "tuning",
                     Describe(search.task)));
    if (a_.check_only && !a_.trials && !a_.seconds && search.space.Product() > kLongCheckConfigs) {
      Note(fmt::format("  that is {}; --trials or --time checks a random sample",
                       Count(TakeCensus(search.space).size, "config")));
    }
  }

  SearchResult Conduct(Search search, std::optional<Log>& log, Compiler& compiler,
                       Team& team) const {
    const Stopwatch preparing;
    DeviceEvaluator evaluator(search.task, compiler, team);
    if (a_.seconds) {
      *search.budget.seconds -=
          preparing.Seconds() + std::min(kUsualFinalsSeconds, *a_.seconds / 2);
    }
    if (!log) return CheckSpace(search, evaluator);
    // So that the result can be asked for by any of the labels.
    for (const Device& namesake : devices_.namesakes) {
      log->BeginRun({search.task.workload, namesake, a_.cache}, search.settings);
    }
    return Tune(search, evaluator, *log);
  }

  const Arguments& a_;
  std::span<const Workload> workloads_;
  LikeDevices devices_;
  bool is_alone_;
  std::vector<Space> spaces_;
  Json rows_ = Json::array();
};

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
  const std::vector<Workload> workloads = TakeShard(ReadWorkloads(a.workloads), a.shard);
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
    campaigns.emplace_back(a, workloads, std::move(group), groups.size() == 1);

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
