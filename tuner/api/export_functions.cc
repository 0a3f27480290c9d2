#include "tuner/api/export_functions.h"

#include "common/error.h"
#include "common/interrupt.h"
#include "common/text.h"
#include "kernels/ops/matmul/matmul.h"
#include "kernels/ops/matmul/row_ranges.h"
#include "kernels/program/build.h"
#include "tuner/api/any_m.h"
#include "tuner/api/results.h"

namespace tiletune::api {
namespace {

// More rows than any kernel serves are taken in turns. The workspace may grow with this.
constexpr int64_t kLeastRowsOfACall = 512;

Program BuildOpen(const ExportedKernel& kernel) {
  const Workload& workload = kernel.task.workload;
  MatmulSizes sizes = MatmulSizes::Of(workload.As<Matmul>()->params());
  sizes.m = Size(Symbol{0, "m", kernel.served.begin, kernel.served.end - 1, workload->Rows()});
  return ValueOrThrow(BuildProgram(
      {.workload = workload, .target = kernel.task.device.target, .open_sizes = sizes.List()},
      ParseConfig(kernel.config)));
}

class VariantBuilder {
 public:
  // Nobody asked for a baseline, so it takes neither their --config nor their panel, and need not
  // be tuned.
  VariantBuilder(const ExportOptions& options, const Device& device, bool is_baseline,
                 Results& results, const Context& context)
      : options_(options),
        device_(device),
        is_baseline_(is_baseline),
        config_(is_baseline ? std::nullopt : options.config),
        results_(results),
        context_(context) {}

  Variant ForOne(Workload workload) const {
    if (is_baseline_) workload = WithPanel(workload, std::nullopt);
    Variant variant{Name(), {Build(workload)}};
    ReportIfUntuned(variant, Describe(TaskFor(workload)),
                    [&] { return ExplainAbsence(workload, log_); });
    return variant;
  }

  Variant ForAnyM(const Family& asked) const {
    const Family family = is_baseline_ ? asked.WithoutPanel() : asked;
    Variant variant{Name()};
    const std::set<int64_t> sizes = family.Sizes();
    const Interval all{1, std::max(*sizes.rbegin(), kLeastRowsOfACall) + 1};
    for (const Workload& member : family.Members(ChoosePanel(family))) {
      ExportedKernel& kernel = variant.kernels.emplace_back(Build(member));
      kernel.served = RowsServedBy(member->Rows(), sizes, all);
      if (kernel.served.size() > 1) kernel.open = BuildOpen(kernel);
    }
    ReportIfUntuned(variant, fmt::format("{} on {}", family.Spelling(), Name()),
                    [&] { return ExplainUntuned(family, variant); });
    return variant;
  }

 private:
  Task TaskFor(const Workload& workload) const { return {workload, device_, options_.cache}; }

  std::string Name() const {
    return fmt::format("{} ({})", is_baseline_ ? "baseline" : device_.name,
                       device_.target.isa.name);
  }

  // Of those in the log, the one with the most members tuned, and then the fastest lead.
  std::optional<PanelLayout> ChoosePanel(const Family& family) const {
    if (config_) return family.PanelFrom(ParseConfig(*config_), device_, options_.cache);
    const std::optional<Record> lead = log_.Best(TaskFor(family.Lead()));
    std::optional<PanelLayout> best =
        family.PanelFrom(lead ? ParseConfig(lead->config) : Config(), device_, options_.cache);
    std::pair<int, double> best_merit = {0, 0};
    for (const PanelLayout& panel : family.LoggedPanels(log_)) {
      std::pair<int, double> merit;
      for (const Workload& member : family.Members(panel)) {
        const std::optional<Record> record = log_.Best(TaskFor(member));
        merit = {merit.first + (record ? 1 : 0), record ? record->gflops : 0};
      }
      if (merit > best_merit) std::tie(best, best_merit) = std::pair(panel, merit);
    }
    return best;
  }

  ExportedKernel Build(const Workload& workload) const {
    ThrowIfInterrupted();
    const Task task = TaskFor(workload);
    ConfigChoice choice = results_.LookUp(config_, task);
    const OrFailure<Program> program = BuildProgram({workload, task.device.target}, choice.config);
    results_.Compare(choice, program);
    ExportedKernel kernel{task, Spell(choice.config), choice.source, ValueOrThrow(program),
                          choice.record};
    if (workload->is_custom())
      kernel.source = ValueOrThrow(GeneratePlan(task.ToProblem(), choice.config)).source;
    return kernel;
  }

  std::string ExplainUntuned(const Family& family, const Variant& variant) const {
    std::vector<std::string> untuned;
    for (const ExportedKernel& kernel : variant.kernels) {
      if (!kernel.record) untuned.push_back(std::to_string(kernel.task.workload->Rows()));
    }
    // Where there is none at all, the log may have them for another device or cache mode.
    Workload smallest = variant.kernels.front().task.workload;
    if (const auto panels = family.LoggedPanels(log_); !panels.empty())
      smallest = WithPanel(smallest, *panels.begin());
    const bool is_elsewhere = !log_.Winners(smallest).empty() || log_.database().path().empty();
    if (untuned.size() == variant.kernels.size() && is_elsewhere)
      return ExplainAbsence(smallest, log_);
    return fmt::format("it has not been tuned with --any-m for m={}", Join(untuned, "/"));
  }

  void ReportIfUntuned(const Variant& variant, const std::string& subject,
                       const std::function<std::string()>& why) const {
    if (is_baseline_ ||
        std::ranges::count(variant.kernels, "default", &ExportedKernel::config_source) == 0)
      return;
    if (options_.require_tuned)
      throw JobError("--require-tuned is not met by {}: {}", subject, why());
    context_.Note(fmt::format("{} gets the default config: {}", subject, why()));
  }

  const ExportOptions& options_;
  const Device& device_;
  const bool is_baseline_;
  const std::optional<std::string> config_;
  Results& results_;
  const Log& log_ = results_.log();
  const Context& context_;
};

// With --any-m, the rows of one name and one family make one function.
std::vector<NamedWorkload> OneForEachFunction(std::span<const NamedWorkload> entries, bool any_m) {
  std::vector<NamedWorkload> firsts;
  std::set<std::pair<std::string, std::string>> seen;
  for (const NamedWorkload& entry : entries) {
    const std::string shape = any_m ? Family(entry.workload).Identifier() : Spell(entry.workload);
    if (seen.emplace(entry.name, shape).second) firsts.push_back(entry);
  }
  return firsts;
}

}  // namespace

std::vector<Workload> WorkloadsToLookUp(const ExportOptions& options, const WorkloadList& list,
                                        const Log& log) {
  std::vector<Workload> workloads = list.Distinct();
  if (!options.any_m) return workloads;
  std::vector<Workload> members;
  for (const Family& family : GatherFamilies(workloads)) {
    for (const PanelLayout& panel : family.LoggedPanels(log))
      members.push_back(family.Members(panel).front());
  }
  return members.empty() ? workloads : members;
}

std::vector<ExportedFunction> BuildFunctions(const ExportOptions& options, const WorkloadList& list,
                                             const ExportDevices& devices, Results& results,
                                             const Context& context) {
  const std::vector<Family> families =
      options.any_m ? GatherFamilies(list.Distinct()) : std::vector<Family>();
  const std::vector<NamedWorkload> firsts = OneForEachFunction(list.entries, options.any_m);
  std::vector<ExportedFunction> functions;
  std::set<std::string> noted;
  for (const NamedWorkload& entry : firsts) {
    const auto family =
        std::ranges::find_if(families, [&](const Family& f) { return f.Has(entry.workload); });
    ExportedFunction& function = functions.emplace_back();
    // A symbol depends on its own workload alone, so that it stays put when the list changes.
    const std::string own = options.any_m ? family->Identifier() : entry.workload->Identifier();
    function.symbol =
        options.name +
        (firsts.size() == 1 ? "" : "_" + (entry.name.empty() ? own : AsIdentifier(entry.name)));
    function.spelling = options.any_m ? family->Spelling() : Spell(entry.workload);
    function.tells_variant = devices.are_several();
    if (options.any_m) function.named_sizes = family->named_sizes();
    const VariantDevices variants = ChooseVariants(devices, entry.workload->dtype());
    for (const std::string& note : variants.notes) {
      if (noted.insert(note).second) context.Note(note);
    }
    for (const Device& device : variants.devices) {
      const bool is_baseline = variants.ends_in_baseline && &device == &variants.devices.back();
      const VariantBuilder builder(options, device, is_baseline, results, context);
      function.variants.push_back(options.any_m ? builder.ForAnyM(*family)
                                                : builder.ForOne(entry.workload));
    }
  }
  return functions;
}

}  // namespace tiletune::api
