#include "tuner/report/digest.h"

#include <algorithm>
#include <set>

#include "common/arithmetic.h"
#include "common/interrupt.h"
#include "common/text.h"
#include "kernels/ops/registry.h"

namespace tiletune {
namespace {

constexpr int64_t kMaxSampled = 80;
constexpr int64_t kMaxTemperatures = 400;
// A longer time without a trial is a break, and is drawn this long.
constexpr double kBreakSeconds = 60;

// Unlike devices of one name get their fingerprints too.
Setup DescribeSetup(const Log& log, const LoggedTask& task, const DType& dtype,
                    std::span<const LoggedTask> all) {
  const bool is_ambiguous = std::ranges::any_of(all, [&](const LoggedTask& other) {
    return other.device == task.device && other.fingerprint != task.fingerprint;
  });
  const bool is_gpu = task.isa.starts_with(kVulkanIsa);
  const std::string threads = is_gpu ? "" : ", " + Count(task.threads, "thread");
  const std::string cache = task.cache == "warm" ? "" : ", " + task.cache + " weights";
  const std::string details = task.isa + threads + (dtype.is_integer() ? ", integers" : "") + cache;
  return {is_ambiguous ? task.device + "@" + task.fingerprint.substr(0, 6) : task.device, details,
          log.LimitsOf(task.fingerprint, task.threads, task.isa, dtype).highest, threads + cache};
}

void TraceSearch(std::span<const PastTrial> history, TaskDigest& task) {
  const int64_t stride = CeilDiv(std::ssize(history), kMaxSampled);
  KnobWeigher weigher;
  for (const PastTrial& past : history) {
    task.search_seconds = past.search_seconds;
    const auto* cost = std::get_if<double>(&past.trial.cost);
    if (cost == nullptr) ++task.failures;
    if (cost == nullptr || !past.trial.duplicate_of.empty()) continue;
    weigher.Add(past.trial.config, *cost);
    const Xy point{past.search_seconds, SpeedOf(task.workload, *cost)};
    if (task.progress.empty() || point.y > task.progress.back().y) task.progress.push_back(point);
    if ((&past - history.data()) % stride == 0) task.sample.push_back(point);
  }
  task.trials = std::ssize(history);
  task.knobs = weigher.Shares();
}

// From the times of day to the time spent, keeping the hottest of each stretch.
std::vector<Xy> Condense(std::vector<Xy> readings) {
  std::ranges::sort(readings, {}, &Xy::x);
  const int64_t stretch = CeilDiv(std::ssize(readings), kMaxTemperatures);
  std::vector<Xy> kept;
  double spent = 0;
  for (int64_t i = 0; i < std::ssize(readings); ++i) {
    if (i > 0) spent += std::min(readings[i].x - readings[i - 1].x, kBreakSeconds);
    if (i % stretch == 0) kept.push_back({spent, readings[i].y});
    kept.back().y = std::max(kept.back().y, readings[i].y);
  }
  return kept;
}

bool IsOfAnotherVersion(const LoggedTask& task) {
  return task.generator != kGeneratorVersion || !TryParseWorkload(task.workload);
}

class Digester {
 public:
  explicit Digester(const Log& log) : log_(log) {
    for (Record& record : log.Winners(std::nullopt)) winners_[record.task_id] = std::move(record);
  }

  void Add(const LoggedTask& logged, const Workload& workload, std::span<const LoggedTask> all) {
    TaskDigest task{workload, SetupOf(logged, workload->dtype(), all)};
    if (winners_.contains(logged.id)) task.best = winners_[logged.id];
    const std::vector<PastTrial> history = ReadHistory(log_, logged.id);
    task.has_converged = logged.has_converged;
    TraceSearch(history, task);
    for (const auto& [trial, unix_seconds, search_seconds] : history) {
      if (const auto* failure = std::get_if<Failure>(&trial.cost))
        Blame(trial.config, {failure->fault, HideUnit(failure->detail, trial.conditions.unit)});
      if (trial.conditions.celsius) {
        digest_.temperatures[PublicNameOf(trial.conditions.unit)].push_back(
            {unix_seconds, *trial.conditions.celsius});
      }
    }
    digest_.tasks.push_back(std::move(task));
  }

  LogDigest Finish() {
    for (auto& [unit, readings] : digest_.temperatures) readings = Condense(std::move(readings));
    for (auto& [key, cause] : causes_) digest_.causes.push_back(std::move(cause));
    std::ranges::stable_sort(digest_.causes, std::greater(),
                             [](const CauseDigest& each) { return each.cause.count; });
    return std::move(digest_);
  }

 private:
  size_t SetupOf(const LoggedTask& task, const DType& dtype, std::span<const LoggedTask> all) {
    const auto [entry, is_new] = setups_.try_emplace(
        {task.fingerprint, task.threads, task.isa, task.cache, dtype.is_integer()}, setups_.size());
    if (is_new) digest_.setups.push_back(DescribeSetup(log_, task, dtype, all));
    return entry->second;
  }

  void Blame(const std::string& config, const Failure& failure) {
    CauseDigest& known =
        causes_.try_emplace(CauseKey(failure), Cause{0, config, failure}).first->second;
    ++known.cause.count;
    const size_t task = digest_.tasks.size();
    if (known.tasks.empty() || known.tasks.back() != task) known.tasks.push_back(task);
  }

  const Log& log_;
  std::map<std::string, Record> winners_;
  std::map<std::tuple<std::string, int, std::string, std::string, bool>, size_t> setups_;
  std::map<std::string, CauseDigest> causes_;
  LogDigest digest_;
};

}  // namespace

double SpeedOf(const Workload& workload, double seconds) {
  return (workload->Flops() > 0 ? workload->Flops() / 1e9 : 1) / seconds;
}

LogDigest DigestLog(const Log& log, std::span<const Workload> workloads) {
  std::set<std::string> wanted;
  for (const Workload& workload : workloads) wanted.insert(Spell(workload));
  std::vector<LoggedTask> tasks = ReadTasks(log);
  std::erase_if(tasks,
                [&](const auto& t) { return !wanted.empty() && !wanted.contains(t.workload); });
  const size_t retired = std::erase_if(tasks, IsOfAnotherVersion);

  std::vector<std::pair<Workload, const LoggedTask*>> ordered;
  for (const LoggedTask& task : tasks)
    ordered.emplace_back(ParseWorkloads(task.workload).front(), &task);
  std::ranges::sort(ordered, {}, [](const auto& entry) {
    const auto& [w, t] = entry;
    return std::pair(std::pair(w->packs_ahead(), w->Extents()),
                     std::tie(t->workload, t->device, t->threads, t->isa, t->id));
  });

  Digester digester(log);
  for (const auto& [workload, task] : ordered) {
    ThrowIfInterrupted();
    digester.Add(*task, workload, tasks);
  }
  LogDigest digest = digester.Finish();
  digest.retired_tasks = static_cast<int64_t>(retired);
  return digest;
}

}  // namespace tiletune
