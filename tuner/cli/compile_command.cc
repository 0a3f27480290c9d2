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

void PrintAdvice(const api::CompiledBuild& build) {
  Table advice = {{"node", "operator", "back end", "reason"}};
  for (const auto& [node, type, backend, reason] : build.advice)
    advice.push_back({Abridge(node, kMaxNameLetters), type, backend, reason});
  PrintTable(advice);
}

Table DescribeBuild(const api::CompiledBuild& build) {
  const Program& program = build.compilation.compiled.program;
  Table table = {{"workspace", FormatSize(model::WorkspaceBytes(program))},
                 {"steps", fmt::format("{}, with {}", program.steps.size(),
                                       Count(std::ssize(program.kernels), "kernel"))},
                 {"tuned", DescribeTuning(build.layers)}};
  if (IsMixed(program)) {
    const auto count = [&](fb::Engine engine) { return api::CountSteps(program, engine); };
    table.push_back({"placed", fmt::format("{} on the GPU, {} on the CPU, and {} between them",
                                           count(fb::Engine::Gpu), count(fb::Engine::Cpu),
                                           count(fb::Engine::Copy))});
  }
  if (build.workspace_cost)
    table.push_back({"limit's cost", DescribeCost(*build.workspace_cost, build.compilation)});
  if (const std::optional<api::GraphTuning>& tuned = build.graph_tuning) {
    table.push_back({"whole model", fmt::format("{:.2f} times as fast as untuned, with {} from {}",
                                                tuned->untuned_seconds / tuned->seconds,
                                                Count(std::ssize(build.answers), "decision"),
                                                Count(tuned->trials, "trial"))});
  } else if (!build.answers.empty()) {
    table.push_back(
        {"whole model", Count(std::ssize(build.answers), "decision") + " from the log"});
  }
  if (build.check) {
    table.push_back({"check", api::Describe(*build.check->check)});
    table.push_back({"time", FormatSeconds(build.check->time->seconds)});
  }
  return table;
}

void Print(const api::CompileOptions& options, const api::CompileResult& result) {
  const api::CompiledBuild& first = result.builds.front();
  if (options.advice) PrintAdvice(first);
  if (options.output.empty()) return;

  const bool is_one_build = options.abis.empty() && result.builds.size() == 1;
  fmt::print("{}wrote {}{}\n", options.advice ? "\n" : "", options.output,
             is_one_build ? " for " + first.compilation.compiled.model.device : "");
  Table table = {{"size", FormatSize(static_cast<int64_t>(result.file_bytes))}};
  if (!result.java_class.empty()) table.push_back({"class", result.java_class});
  if (result.files.size() > 1) table.push_back({"header", result.files.front()});
  if (is_one_build) std::ranges::copy(DescribeBuild(first), std::back_inserter(table));
  if (result.movement) table.push_back({"outputs moved", DescribeMovement(*result.movement)});
  PrintTable(table, "  ");
  if (is_one_build) return;
  for (const api::CompiledBuild& build : result.builds) {
    fmt::print("{} for {}{}\n", build.is_fallback ? "a fallback" : "a build",
               Printable(build.compilation.compiled.model.device),
               options.abis.size() > 1 ? fmt::format(", in {}", build.abi->name) : "");
    PrintTable(DescribeBuild(build), "  ");
  }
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
