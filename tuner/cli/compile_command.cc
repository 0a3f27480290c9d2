#include "tuner/api/model/compile.h"
#include "tuner/cli/commands.h"

namespace tiletune::cli {
namespace {

constexpr size_t kMaxNameLetters = 48;

// A search that had time only for its first trial has found nothing.
std::string DescribeTuning(const std::vector<api::CompiledLayer>& layers) {
  int64_t searched = 0;
  int64_t timed = 0;
  int64_t trials = 0;
  for (const auto& [kernel, count] : layers) {
    searched += kernel.trials > 1 ? 1 : 0;
    timed += kernel.trials == 1 ? 1 : 0;
    trials += kernel.trials > 1 ? kernel.trials : 0;
  }
  return fmt::format("{} of {}{}{}", searched, Count(std::ssize(layers), "workload"),
                     searched > 0 ? ", in " + Count(trials, "trial") : "",
                     timed > 0 ? fmt::format("; for {}, only the default was timed", timed) : "");
}

std::string DescribeCost(const api::WorkspaceCost& cost, const model::Compilation& compilation) {
  if (model::WorkspaceBytes(compilation.compiled.program) == cost.free_bytes)
    return "nothing: it was within the limit";
  return fmt::format("an estimated {} in place of {} ({:+.0f}%), to come down from {}",
                     FormatSeconds(cost.seconds), FormatSeconds(cost.free_seconds),
                     100 * (cost.seconds / cost.free_seconds - 1), FormatSize(cost.free_bytes));
}

std::string DescribeMovement(const api::Movement& moved) {
  if (moved.largest == 0) return "not at all, on made-up inputs";
  if (std::isinf(moved.largest))
    return fmt::format("on made-up inputs, '{}' is lost, as by an overflow",
                       Printable(moved.output));
  return fmt::format(
      "on made-up inputs, '{}' by {:.3g}% (root mean square), and at most by {:.3g}% of its "
      "largest value",
      Printable(moved.output), 100 * moved.typical, 100 * moved.largest);
}

void Print(const api::CompileOptions& options, const api::CompileResult& result) {
  Table advice = {{"node", "operator", "back end", "reason"}};
  for (const auto& [node, type, backend, reason] : result.advice)
    advice.push_back({Abridge(node, kMaxNameLetters), type, backend, reason});
  if (options.advice) PrintTable(advice);
  if (options.output.empty()) return;

  const model::CompiledModel& compiled = result.compilation.compiled;
  const Program& program = compiled.program;
  fmt::print("{}wrote {} for {}\n", options.advice ? "\n" : "", options.output,
             compiled.model.device);
  Table table = {{"size", FormatSize(static_cast<int64_t>(result.file_bytes))},
                 {"workspace", FormatSize(model::WorkspaceBytes(program))},
                 {"steps", fmt::format("{}, with {}", program.steps.size(),
                                       Count(std::ssize(program.kernels), "kernel"))},
                 {"tuned", DescribeTuning(result.layers)}};
  if (IsMixed(program)) {
    const auto count = [&](fb::Engine engine) { return api::CountSteps(program, engine); };
    table.push_back({"placed", fmt::format("{} on the GPU, {} on the CPU, and {} between them",
                                           count(fb::Engine::Gpu), count(fb::Engine::Cpu),
                                           count(fb::Engine::Copy))});
  }
  if (result.workspace_cost)
    table.push_back({"limit's cost", DescribeCost(*result.workspace_cost, result.compilation)});
  if (result.movement) table.push_back({"outputs moved", DescribeMovement(*result.movement)});
  if (const std::optional<api::GraphTuning>& tuned = result.graph_tuning) {
    table.push_back({"whole model", fmt::format("{:.2f} times as fast as untuned, with {} from {}",
                                                tuned->untuned_seconds / tuned->seconds,
                                                Count(std::ssize(result.answers), "decision"),
                                                Count(tuned->trials, "trial"))});
  } else if (!result.answers.empty()) {
    table.push_back(
        {"whole model", Count(std::ssize(result.answers), "decision") + " from the log"});
  }
  if (result.check) {
    table.push_back({"check", api::Describe(*result.check->check)});
    table.push_back({"time", FormatSeconds(result.check->time->seconds)});
  }
  PrintTable(table, "  ");
}

}  // namespace

int ModelCompileCommand(Parser& p) {
  api::CompileOptions options;
  const bool json = p.Parse(opt::ForCompile(options));

  const api::CompileResult result = api::Compile(options, Console().context());
  json ? PrintJson(ToJson(options, result)) : Print(options, result);
  return 0;
}

}  // namespace tiletune::cli
