#include "tuner/report/overview.h"

#include "common/text.h"

namespace tiletune {
namespace {

constexpr double kNearPeak = 0.7;
// With fewer rows, a kernel's time goes on reading its weights.
constexpr int64_t kFewRows = 8;
// A search that has not yet gone this far has seen little of its space.
constexpr int64_t kFewTrials = 40;

std::string_view NextStepFor(const TaskDigest& task, const Setup& setup) {
  if (!task.best) return "Look at the failures below: no kernel has worked.";
  if (task.best->is_out_of_date) return "Run tune again: an upgrade has changed the code.";
  if (!task.best->is_final) return "Run tune again: the search was cut short.";
  if (ShareOfPeak(task, setup) >= kNearPeak)
    return "These are near the peak. Only more cores, narrower types or less work will gain much.";
  if (!task.workload->is_custom() && WeightOf(*task.workload) &&
      task.workload->Extents()[0] < kFewRows)
    return "Use narrower weights or a larger batch: with so few rows, reading the weights is most "
           "of the work.";
  if (!task.has_converged && task.trials < kFewTrials)
    return "Tune for longer: these have had few trials.";
  return "Try other shapes or another device: a long search has found nothing faster for these.";
}

// Its time in its model, or else that of one call.
double SecondsAtStake(const TaskDigest& task) {
  return task.calls > 0 || !task.best ? task.LayerSeconds() : task.best->time.seconds;
}

}  // namespace

std::optional<double> ShareOfPeak(const TaskDigest& task, const Setup& setup) {
  if (!task.best || setup.limits.flops <= 0) return std::nullopt;
  return 1e9 * task.best->gflops / setup.limits.flops;
}

Section Gains(const LogDigest& digest) {
  Html rows;
  for (const auto& [source, index, workloads, tuned, before, after] : digest.sources) {
    const Setup& setup = digest.setups[index];
    rows +=
        Markup(R"(<tr><td class="wide"><bdi>{}</bdi></td><td class="wide"><bdi>{}</bdi>{}</td>)"
               "{}{}{}{}</tr>\n",
               source, setup.device, setup.mode,
               NumberCell(static_cast<double>(tuned), fmt::format("{} of {}", tuned, workloads)),
               NumberCell(before, FormatSeconds(before)), NumberCell(after, FormatSeconds(after)),
               NumberCell(before / after, fmt::format("{:.2f}×", before / after)));
  }
  Html headings = Headings({"Model", "Device"});
  headings += Headings({"Workloads tuned", "Default kernels", "Tuned kernels", "Gain"}, true);
  return {"gains", "What tuning gained",
          "The time that one run spends in the layers that were tuned. For the "
          "other layers, see tiletune model perf.",
          Table(headings, rows)};
}

Section NextSteps(const LogDigest& digest) {
  std::vector<Advised> advised;
  for (const TaskDigest& task : digest.tasks) {
    const Html name = task.layers.empty() ? Spelling(Spell(task.workload)) : Path(task.layers[0]);
    advised.push_back(
        {std::string(NextStepFor(task, digest.setups[task.setup])), name, SecondsAtStake(task)});
  }
  return AdviceSection(std::move(advised), "Kernels");
}

}  // namespace tiletune
