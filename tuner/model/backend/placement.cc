#include "tuner/model/backend/placement.h"

#include <algorithm>
#include <ranges>

#include "common/error.h"
#include "kernels/gen/gpu_map.h"
#include "kernels/program/build.h"
#include "proto/program.h"

namespace tiletune::model {
namespace {

// A CPU does this many in about the time of a trip to a GPU and back.
constexpr double kMaxLightOperations = 2e6;

std::optional<std::string> FindObstacle(const Graph& graph, int id, const Target& gpu) {
  if (const std::optional<Map> map = MapOf(graph, graph[id])) {
    if (SymbolsIn(*map).size() > kMaxShaderSymbols) return "it hangs on too many sizes";
    if (graph[id].bytes().high() > gpu.gpu->buffer_bytes && graph[id].As<Append>() != nullptr)
      return "the state is beyond the GPU's maxStorageBufferRange";
    return tiletune::WhyNotOnGpu(*map, *gpu.gpu);
  }
  if (const auto* call = graph[id].As<KernelCall>()) {
    if (const std::optional<std::string> reason = WhyNotOnGpu(call->workload, gpu);
        reason || call->open_sizes.empty())
      return reason;
    if (SymbolsIn({call->open_sizes, call->workload->formula().value_or(0)}).size() >
        kMaxShaderSymbols)
      return "it hangs on too many sizes";
    const auto is_too_large = [&](int read) {
      return graph[read].bytes().high() > gpu.gpu->buffer_bytes;
    };
    if (std::ranges::any_of(graph[id].Reads(), is_too_large))
      return "it reads part of a tensor that is beyond the GPU's maxStorageBufferRange";
    return WhyNotOnGpu(call->workload->Resized(call->open_sizes.high()), gpu);
  }
  if (graph[id].As<Measure>() != nullptr) return "the CPU keeps the sizes";
  return "the CPU decides what runs next, and keeps what goes in and out of a branch or a loop";
}

bool IsLight(const Graph& graph) {
  double operations = 0;
  ForEachStep(graph, [&](const Value& step, double repeats) {
    if (const auto* map = step.As<Map>()) operations += repeats * CountOperations(*map);
    if (const auto* call = step.As<KernelCall>()) operations += repeats * call->workload->Flops();
  });
  return operations <= kMaxLightOperations;
}

// The steps that pass the test, as do all those that they depend on.
std::set<int> ClosedUnder(const Graph& graph, const std::function<bool(int)>& passes) {
  const std::vector<int> steps = graph.Steps();
  std::set<int> failed;
  std::set<int> passed;
  for (const int id : steps) {
    const auto has_failed = [&](int read) { return failed.contains(read); };
    (passes(id) && std::ranges::none_of(graph[id].Reads(), has_failed) ? passed : failed)
        .insert(id);
  }
  return passed;
}

}  // namespace

std::optional<std::string> WhyNotOnGpu(const Workload& workload, const Target& gpu) try {
  if (const std::optional<Misfit> misfit = ToolchainFor(gpu).FindMisfit(workload, gpu))
    return misfit->reason;
  const OrFailure<Config> config = CompleteConfig({workload, Narrow(gpu, workload->dtype())}, {});
  const auto* failure = std::get_if<Failure>(&config);
  return failure != nullptr ? std::optional(failure->detail) : std::nullopt;
} catch (const InputError& error) {
  return error.what();
}

bool Placement::UsesGpu(int step) const {
  const auto uses_gpu = [](const Placement& body) {
    return std::ranges::any_of(body.order, [&](int inner) { return body.UsesGpu(inner); });
  };
  return on_gpu.contains(step) ||
         (bodies.contains(step) && std::ranges::any_of(bodies.at(step), uses_gpu));
}

bool Placement::IsInPlace(const Graph& graph, int step) const {
  const auto lies_within = [&](int part, int whole) {
    return overlaps.contains(part) && overlaps.at(part).first == whole;
  };
  return !overlaps.empty() && std::ranges::any_of(graph[step].Reads(), [&](int read) {
    return lies_within(step, read) || lies_within(read, step);
  });
}

Placement PlaceSteps(const Graph& graph, const std::optional<Target>& gpu) {
  Placement placement{.order = graph.Steps()};
  for (const int id : placement.order) {
    const auto* control = graph[id].As<Control>();
    if (control == nullptr) continue;
    // Each turn of a loop would be a trip of its own.
    for (const Body& body : control->bodies)
      placement.bodies[id].push_back(
          PlaceSteps(*body.graph, control->is_loop() && IsLight(*body.graph) ? std::nullopt : gpu));
  }
  if (!gpu) return placement;
  const std::vector<std::set<int>> readers = graph.Readers();
  const std::set<int> light = ClosedUnder(graph, [&](int id) {
    const auto* map = graph[id].As<Map>();
    return map != nullptr && CountOperations(*map) <= kMaxLightOperations;
  });
  const auto is_on_cpu = [&](int id) { return placement.reasons.contains(id); };
  for (const int id : placement.order | std::views::reverse) {
    if (const std::optional<std::string> reason = FindObstacle(graph, id, *gpu)) {
      placement.reasons[id] = *reason;
    } else if (light.contains(id) && std::ranges::any_of(readers[id], is_on_cpu)) {
      placement.reasons[id] = "it is small, and the CPU both has its inputs and needs its result";
    } else {
      placement.on_gpu.insert(id);
    }
  }
  // What the CPU can do at once goes first, so that it does not break up the GPU's work.
  // Nothing may pass a Measure, on which any later step may hang.
  bool is_before_measures = true;
  const std::set<int> early = ClosedUnder(graph, [&](int id) {
    is_before_measures = is_before_measures && graph[id].As<Measure>() == nullptr;
    return is_before_measures && is_on_cpu(id);
  });
  std::ranges::stable_partition(placement.order, [&](int id) { return early.contains(id); });
  return placement;
}

}  // namespace tiletune::model
