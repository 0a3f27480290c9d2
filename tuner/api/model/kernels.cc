#include "tuner/api/model/kernels.h"

#include "tuner/api/any_m.h"

namespace tiletune::api {
namespace {

// Alone, a kernel has the caches to itself. One that was nearly as fast there may win in a model.
constexpr size_t kMaxRunnersUp = 2;
constexpr double kRunnerUpRatio = 1.1;

std::vector<Config> RunnersUp(std::vector<Trial> trials, const std::string& best) {
  std::erase_if(trials, [](const Trial& t) {
    return !std::holds_alternative<double>(t.cost) || !t.duplicate_of.empty();
  });
  const auto cost = [](const Trial& t) { return std::get<double>(t.cost); };
  std::ranges::stable_sort(trials, {}, cost);
  std::vector<Config> configs;
  for (const Trial& trial : trials) {
    if (configs.size() == kMaxRunnersUp || cost(trial) > kRunnerUpRatio * cost(trials.front()))
      break;
    if (trial.config != best) configs.push_back(ParseConfig(trial.config));
  }
  return configs;
}

// With the work in one item, or else cut up as in the other config.
Config WithOtherParts(Config config, const Config& other) {
  const auto parts = std::ranges::find(config, "parts", &Setting::knob);
  if (parts == config.end()) return config;
  const Value one = Factors(std::get<Factors>(parts->value).size(), 1);
  parts->value = parts->value == one ? *Find(other, "parts") : one;
  return config;
}

}  // namespace

ModelKernels::ModelKernels(const model::ModelDevices& devices, Results& results, std::string cache,
                           int64_t jobs, const Context& context)
    : devices_(devices), results_(results), cache_(std::move(cache)), batch_(context, jobs) {}

// The site names the log's best, so that what was decided lapses when a later search finds a
// better.
ChosenKernel ModelKernels::Choose(const model::KernelCall& call, bool on_gpu,
                                  model::Decisions& decisions) const {
  const Device& device = on_gpu ? *devices_.gpu : devices_.cpu;
  auto& options = options_[model::KernelOrder{call, device.target}.Key()];
  if (options.empty()) {
    auto [best, runners_up] = FindLogged(call, device);
    const Problem problem{best.workload, best.task.device.target};
    best.site =
        fmt::format("kernel of {} with {}", Spell(best.workload), Spell(best.choice.config));
    options.emplace_back("best", best);
    const auto offer = [&](const std::string& name, const Config& config) {
      const OrFailure<Config> complete = CompleteConfig(problem, config);
      const auto* const own = std::get_if<Config>(&complete);
      const auto is_it = [&](const auto& option) { return option.second.choice.config == *own; };
      if (own == nullptr || std::ranges::any_of(options, is_it)) return;
      options.emplace_back(name, best).second.choice = {*own, "model", best.choice.record};
    };
    if (best.choice.record) offer(kDefaultOption, {});
    // A size that is open may be far from the one that is timed.
    if (call.open_sizes.is_fixed())
      runners_up.insert(runners_up.begin(),
                        WithOtherParts(best.choice.config, options.back().second.choice.config));
    for (const Config& config : runners_up) offer(Spell(config), config);
  }
  const std::string& site = options.front().second.site;
  model::Question question{model::Topic::kKernel, {}, {site}};
  for (const auto& [name, kernel] : options) question.options.push_back(name);
  return options[decisions.Decide(site, question)].second;
}

// A config that was tuned for the whole workload, or without its formula, may be one that the call
// cannot have. A GPU may also take a row tile of what it could not take whole.
ModelKernels::Logged ModelKernels::FindLogged(const model::KernelCall& call,
                                              const Device& device) const {
  Workload own = call.workload;
  Workload tuned = call.whole.value_or(own);
  if (call.lead) {
    const ChosenKernel& lead = LookUp(*call.lead, device).kernel;
    own = WithPanel(own, PanelOfConfig(lead.task, lead.choice.config));
    if (Tunable(tuned) != *call.lead) tuned = own;
  }
  for (const Workload& workload : {tuned, own}) {
    if (!workload->is_tunable()) break;
    if (device.gpu && model::WhyNotOnGpu(Tunable(workload), device.target)) continue;
    Logged logged = LookUp(Tunable(workload), device);
    ChosenKernel& chosen = logged.kernel;
    chosen.workload = own;
    if (std::holds_alternative<Config>(
            CompleteConfig({own, chosen.task.device.target}, chosen.choice.config)))
      return logged;
  }
  const Task task{Tunable(own), device, cache_};
  return {{task, {ValueOrThrow(CompleteConfig({own, task.device.target}, {})), "default"}, 0, own}};
}

ModelKernels::Logged& ModelKernels::LookUp(const Workload& workload, const Device& device) const {
  const Task preferred{workload, device, cache_};
  const auto [logged, is_new] = logged_.try_emplace(preferred.Id());
  if (!is_new) return logged->second;
  const Log& log = results_.log();
  const Task other{workload, device, cache_ == "cold" ? "warm" : "cold"};
  const Task& task = !log.Best(preferred) && log.Best(other) ? other : preferred;
  const ConfigChoice choice = results_.LookUp(std::nullopt, task);
  const std::vector<Trial> trials = choice.record ? log.Trials(task) : std::vector<Trial>();
  return logged->second = {{task, choice, std::ssize(trials)},
                           RunnersUp(trials, Spell(choice.config))};
}

std::vector<model::BuiltKernel> ModelKernels::Build(std::span<const model::KernelOrder> orders,
                                                    model::Decisions& decisions) {
  std::vector<const model::BuiltKernel*> begun;
  for (const model::KernelOrder& order : orders)
    std::visit([&](const auto& what) { begun.push_back(&Begin(order, what, decisions)); },
               order.what);
  batch_.Finish();
  std::vector<model::BuiltKernel> kernels;
  for (const model::BuiltKernel* kernel : begun) kernels.push_back(*kernel);
  return kernels;
}

const model::BuiltKernel& ModelKernels::Begin(const model::KernelOrder& order, const Map& map,
                                              model::Decisions& decisions) {
  const std::string site = fmt::format("kernel of map:{} {}", model::FormatDims(map.shape),
                                       Hash(order.Key()).substr(0, 8));
  model::Question question{model::Topic::kKernel, {""}, {site}};
  for (const Config& config : map.is_fixed()
                                  ? ToolchainFor(order.target).OtherConfigsOf(map, order.target)
                                  : std::vector<Config>())
    question.options.push_back(Spell(config));
  const std::string& config = question.options[decisions.Decide(site, question)];
  const auto [entry, is_new] =
      built_.try_emplace(order.Key() + config, model::BuiltKernel{.site = site});
  model::BuiltKernel& built = entry->second;
  if (is_new) {
    batch_.Add(MapOnTarget{map, order.target}, config, [&built](const OrFailure<Program>& program) {
      built.program = ValueOrThrow(program);
    });
  }
  return built;
}

const model::BuiltKernel& ModelKernels::Begin(const model::KernelOrder& order,
                                              const model::KernelCall& call,
                                              model::Decisions& decisions) {
  const auto [task, choice, trials, workload, site] =
      Choose(call, order.target.gpu.has_value(), decisions);
  const auto [entry, is_new] =
      built_.try_emplace(order.Key() + Spell(choice.config),
                         model::BuiltKernel{{}, choice.config, workload, trials, site});
  model::BuiltKernel& built = entry->second;
  if (!is_new) return built;
  // Only the very workload that was tuned can have the code that was measured.
  ConfigChoice* const logged = choice.source == "log" && task.workload == workload &&
                                       call.open_sizes.empty() && !call.prologue
                                   ? &LookUp(task.workload, task.device).kernel.choice
                                   : nullptr;
  batch_.Add(Problem{workload, order.target, false, call.open_sizes, call.prologue},
             Spell(choice.config), [this, logged, &built](const OrFailure<Program>& program) {
               if (logged != nullptr) results_.Compare(*logged, program);
               built.program = ValueOrThrow(program);
             });
  return built;
}

}  // namespace tiletune::api
