#include "tuner/model/backend/compile.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "common/text.h"
#include "tuner/fleet/processor.h"
#include "tuner/model/backend/operator_names.h"
#include "tuner/model/backend/tied_tables.h"
#include "tuner/model/graph/verify.h"
#include "tuner/model/passes/passes.h"

namespace tiletune::model {
namespace {

constexpr int64_t kMaxRowTiles = 32;

// The aims that are tried are powers of this, down to so small a share of the workspace.
constexpr double kAimRatio = std::numbers::sqrt2;
constexpr double kMinAimShare = 1.0 / 16;

// Operations on floats a second, for a device that nothing has timed.
double GuessPeak(const Device& device) {
  const int64_t khz = DescribeProcessor(device.facts).clusters.front().max_khz;
  return ToolchainFor(device.target)
      .GuessPeak(device.target, khz > 0 ? 1e3 * static_cast<double>(khz) : 3e9);
}

std::unique_ptr<fb::BuildInfoT> InfoOf(const Device& device) {
  return std::make_unique<fb::BuildInfoT>(
      fb::BuildInfoT{.fingerprint = device.fingerprint,
                     .isa = device.target.isa.name,
                     .name = device.gpu ? device.gpu->name : "",
                     .guessed_peak = GuessPeak(device),
                     .core_ids = device.gpu ? std::vector<uint32_t>() : CoreIdsOf(device)});
}

void NameDevices(CompiledModel& compiled, const ModelDevices& devices) {
  fb::ModelT& model = compiled.model;
  const bool uses_cpu = compiled.program.arch != kAnyArch;
  model.threads = uses_cpu ? devices.cpu.target.threads : 1;
  model.cpu = InfoOf(devices.cpu);
  const std::string cpu =
      fmt::format("{}, {}", devices.cpu.target.isa.name, Count(model.threads, "thread"));
  model.device = fmt::format("{} ({})", devices.cpu.name, cpu);
  if (!IsMixed(compiled.program)) return;
  model.gpu = InfoOf(*devices.gpu);
  model.device = fmt::format("{} ({}, {}{})", devices.gpu->name, model.gpu->name, model.gpu->isa,
                             uses_cpu ? "; " + cpu : "");
}

Compilation Attempt(Graph graph, const ModelDevices& devices, const BuildKernels& build,
                    Decisions& decisions, int64_t aim) {
  const Targets targets{devices.cpu.target,
                        devices.gpu ? std::optional(devices.gpu->target) : std::nullopt};
  // The step that joins the row tiles binds them all, and its result.
  const int cuts =
      TileRows(graph, aim,
               targets.gpu ? std::min(kMaxRowTiles, targets.gpu->gpu->buffers - 1) : kMaxRowTiles);
  Verify(graph, "tile-rows");
  Overlaps overlaps;
  if (targets.gpu) {
    ChangeEachGraph(graph, SetReductionsApart);
    Verify(graph, "set-reductions-apart");
  } else if (aim == INT64_MAX) {
    overlaps = RunInStrips(graph, targets.cpu.l2_bytes * targets.cpu.threads, decisions);
    Verify(graph, "run-in-strips");
  }
  if (!targets.gpu) {
    ChangeEachGraph(graph, [&](Graph& g) {
      FusePrologues(g, &g == &graph ? overlaps : Overlaps(), decisions);
    });
    Verify(graph, "fuse-prologues");
  }
  Placement placement = PlaceSteps(graph, targets.gpu);
  placement.overlaps = std::move(overlaps);
  ShareTiedTables(graph, placement, targets, build);
  Verify(graph, "share-tied-tables");
  CompiledModel compiled = AssembleModel(graph, placement, targets, build);
  NameDevices(compiled, devices);
  return {std::move(graph), std::move(placement), std::move(compiled), cuts};
}

}  // namespace

// Row tiles are planned by the tensors alone. Kernels' scratch, copies and gaps in the arena only
// show once it is laid out, so other aims are tried too. They do not depend on the limit, so that a
// size that one compile has found is one that the next can be given.
Compilation CompileModel(const Graph& graph, const ModelDevices& devices, const BuildKernels& build,
                         Decisions& decisions, int64_t max_workspace_bytes) {
  const auto bytes_of = [](const Compilation& c) { return WorkspaceBytes(c.compiled.program); };
  Compilation best = Attempt(graph, devices, build, decisions, max_workspace_bytes);
  const auto bytes = static_cast<double>(bytes_of(best));
  std::vector<int64_t> aims;
  for (int power = static_cast<int>(std::log(bytes + 1) / std::log(kAimRatio));
       power >= 0 && std::pow(kAimRatio, power) >= kMinAimShare * bytes; --power)
    aims.push_back(std::llround(std::pow(kAimRatio, power)));
  std::ranges::stable_partition(aims, [&](int64_t aim) { return aim < max_workspace_bytes; });
  for (size_t i = 0; i < aims.size() && bytes_of(best) > max_workspace_bytes; ++i) {
    Compilation next = Attempt(graph, devices, build, decisions, aims[i]);
    if (bytes_of(next) < bytes_of(best)) best = std::move(next);
  }
  return best;
}

void Annotate(fb::ModelT& model, const OnnxGraph& onnx) {
  model.description = onnx.description;
  model.source = HashOf(onnx);
  NameOperators(model.layers, onnx);
  for (fb::PortT& port : model.inputs)
    port.description = std::ranges::find(onnx.inputs, port.name, &Declaration::name)->description;
  for (fb::PortT& port : model.outputs)
    port.description = std::ranges::find(onnx.outputs, port.name, &Declaration::name)->description;
}

}  // namespace tiletune::model
