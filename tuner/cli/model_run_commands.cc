// model run and model perf.

#include "tuner/api/model/package_runner.h"
#include "tuner/api/model/run.h"
#include "tuner/cli/commands.h"

namespace tiletune::cli {
namespace {

constexpr size_t kSlowestListed = 5;

void Print(const api::ModelRun& run) {
  Table table;
  for (const fb::PortT& port : run.build.outputs)
    table.push_back({"output", fmt::format("{}, {} {}", port.name, TraitsOf(ElementOf(port)).name,
                                           model::FormatDims(port.shape))});
  if (const std::optional<Estimate>& t = run.time)
    table.push_back({"time", fmt::format("{} ({} to {})", FormatSeconds(t->seconds),
                                         FormatSeconds(t->low), FormatSeconds(t->high))});
  if (!run.submit_seconds.empty()) {
    table.push_back(
        {"submissions", fmt::format("{} in the last run, the longest {}", run.submit_seconds.size(),
                                    FormatSeconds(std::ranges::max(run.submit_seconds)))});
  }
  if (run.check && !run.failure) table.push_back({"check", api::Describe(*run.check)});
  table.push_back({"outcome", std::string(run.failure ? Name(run.failure->fault) : "ok")});
  fmt::print("{} on {}\n", Printable(run.name), api::Describe(run.devices));
  PrintTable(table, "  ");
}

void Print(const api::ProfileOptions& options, const model::Profile& profile) {
  fmt::print("{} on {}: {}{}, {} frames a second\n", Printable(profile.model),
             Printable(profile.device), profile.is_measured ? "" : "an estimated ",
             FormatSeconds(profile.latency.seconds), FormatGflops(1 / profile.latency.seconds));
  std::vector<size_t> steps = profile.SlowerThan(options.slower_than_seconds.value_or(0));
  if (options.slower_than_seconds) {
    fmt::print("{} of {} over {}\n", steps.size(), Count(std::ssize(profile.layers), "layer"),
               FormatSeconds(*options.slower_than_seconds));
  } else {
    steps.resize(std::min(steps.size(), kSlowestListed));
  }
  Table table = {{"step", "layer", "operators", "on", "time", "of limit",
                  options.slower_than_seconds ? "try" : ""}};
  for (const size_t step : steps) {
    const model::LayerProfile& layer = profile.layers[step];
    const std::optional<double> share = layer.ShareOfLimit();
    table.push_back({std::to_string(step), layer.Title(), layer.operators, layer.backend,
                     FormatSeconds(layer.seconds),
                     share ? fmt::format("{:.0f}%", 100 * *share) : "",
                     options.slower_than_seconds ? Suggest(layer) : ""});
  }
  if (!steps.empty()) PrintTable(table, "  ");
  if (!options.output.empty()) Note("wrote " + options.output);
}

}  // namespace

int ModelRunCommand(Parser& p) {
  api::RunModelOptions options;
  const bool json = p.Parse(opt::ForModelRun(options));

  const api::ModelRun run = api::RunModel(options, Console().context());
  json ? PrintJson(ToJson(run)) : Print(run);
  return run.failure ? Fail(*run.failure) : 0;
}

int ModelPerfCommand(Parser& p) {
  api::ProfileOptions options;
  const bool json = p.Parse(opt::ForProfile(options));

  const model::Profile profile = api::ProfileModel(options, Console().context());
  json ? PrintJson(ToJson(options, profile)) : Print(options, profile);
  return 0;
}

}  // namespace tiletune::cli
