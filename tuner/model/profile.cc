#include "tuner/model/profile.h"

#include <algorithm>

#include "kernels/ops/registry.h"

namespace tiletune::model {
namespace {

// From here on a layer has little left to gain where it is.
constexpr double kNearLimit = 0.7;

std::string KindOf(const fb::StepT& step, const fb::LayerT& layer) {
  if (step.engine == fb::Engine::Copy) return "copy";
  if (!HasKernel(step)) return "control";
  if (!layer.workload.empty()) {
    const std::string name = Split(layer.workload, ':').front();
    return name.ends_with("dense") ? "matmul" : name;
  }
  return layer.bytes == 0 ? "pack" : "map";
}

// Floats, unless it multiplies integers or sums halves, which have peaks of their own.
DType PeakTypeOf(const fb::LayerT& layer) {
  const DType dtype = layer.workload.empty() ? DType() : ParseWorkloads(layer.workload)[0]->dtype();
  return dtype.sum == Element::kF32 ? DType() : dtype;
}

double ConstantBytes(const Program& program, const fb::StepT& step) {
  double bytes = 0;
  for (const fb::Binding& binding : step.bindings) {
    const fb::BufferT& buffer = program.buffers[binding.buffer()];
    if (buffer.role == fb::Role::Constant) bytes += static_cast<double>(buffer.bytes);
  }
  return bytes;
}

// A step reads what was last written at each place that it binds.
void Connect(const PackagedModel& build, std::vector<LayerProfile>& layers) {
  std::map<std::pair<uint32_t, uint64_t>, size_t> writers;
  for (size_t i = 0; i < layers.size(); ++i) {
    const std::vector<fb::Binding>& bindings = build.program.steps[i].bindings;
    const fb::LayerT& layer = build.model.layers[i];
    for (uint32_t b = 0; b < bindings.size(); ++b) {
      const auto is_bound = [&](const fb::PortT& port) {
        return port.buffer == static_cast<int>(bindings[b].buffer());
      };
      for (const fb::PortT& port : b == layer.result ? build.model.outputs : build.model.inputs) {
        if (is_bound(port))
          (b == layer.result ? layers[i].outputs : layers[i].inputs).push_back(port.name);
      }
      const auto writer = writers.find({bindings[b].buffer(), bindings[b].offset()});
      const bool is_read = b != layer.result && std::ranges::count(layer.scratch, b) == 0;
      if (is_read && writer != writers.end() &&
          std::ranges::count(layers[i].reads, writer->second) == 0)
        layers[i].reads.push_back(writer->second);
    }
    if (layer.result < bindings.size())
      writers[{bindings[layer.result].buffer(), bindings[layer.result].offset()}] = i;
  }
}

}  // namespace

std::optional<double> LayerProfile::ShareOfLimit() const {
  return least_seconds > 0 && seconds > 0 ? std::optional(least_seconds / seconds) : std::nullopt;
}

double Profile::LayerSeconds() const {
  double seconds = 0;
  for (const LayerProfile& layer : layers) seconds += layer.seconds;
  return seconds;
}

double Profile::LongestSeconds() const {
  double seconds = std::numeric_limits<double>::min();
  for (const LayerProfile& layer : layers) seconds = std::max(seconds, layer.seconds);
  return seconds;
}

std::vector<size_t> Profile::SlowerThan(double seconds) const {
  std::vector<size_t> steps;
  for (size_t step = 0; step < layers.size(); ++step) {
    if (layers[step].seconds > seconds) steps.push_back(step);
  }
  std::ranges::stable_sort(steps, std::greater(),
                           [&](size_t step) { return layers[step].seconds; });
  return steps;
}

FindLimits Remembering(const FindLimits& find) {
  const auto known = std::make_shared<std::map<std::pair<bool, std::string>, Limits>>();
  return [find, known](bool of_gpu, const DType& dtype) {
    const auto [entry, is_new] = known->try_emplace({of_gpu, Spell(dtype)});
    if (is_new) entry->second = find(of_gpu, dtype);
    return entry->second;
  };
}

Profile OutlineProfile(const PackagedModel& build, const FindLimits& find_limits) {
  Profile profile{.model = build.name, .device = build.model.device};
  for (size_t i = 0; i < build.program.steps.size(); ++i) {
    const fb::StepT& step = build.program.steps[i];
    const fb::LayerT& layer = build.model.layers[i];
    const bool on_gpu = step.engine == fb::Engine::Gpu;
    LayerProfile& out = profile.layers.emplace_back(
        LayerProfile{.name = layer.name.empty() ? layer.tensor : layer.name,
                     .module = layer.torch_module,
                     .kind = KindOf(step, layer),
                     .backend = on_gpu           ? "vulkan"
                                : IsOnHost(step) ? "cpu"
                                                 : "copy",
                     .workload = layer.workload,
                     .config = layer.config,
                     .is_tuned = layer.is_tuned,
                     .flops = layer.repeats * layer.flops,
                     .bytes = layer.repeats * static_cast<double>(layer.traffic)});
    const bool computes = out.kind != "copy" && out.kind != "control" && out.kind != "pack";
    out.operators = computes && !layer.operators.empty() ? layer.operators : out.kind;
    if (!HasKernel(step)) continue;

    const auto time = [](double work, double rate) { return rate > 0 ? work / rate : 0; };
    const Limits floats = find_limits(on_gpu, DType());
    const double cold = std::min(ConstantBytes(build.program, step), out.bytes);
    const double from_memory = on_gpu ? out.bytes : build.model.cache == "cold" ? cold : 0;
    const double moving = std::max(time(from_memory, floats.memory_bandwidth),
                                   time(out.bytes, floats.cache_bandwidth));
    const double computing = time(out.flops, find_limits(on_gpu, PeakTypeOf(layer)).flops);
    out.least_seconds = std::max(moving, computing);
    out.is_bound_by_memory = moving > computing;
  }
  Connect(build, profile.layers);
  return profile;
}

std::string Suggest(const LayerProfile& layer) {
  const bool is_near_limit = layer.ShareOfLimit().value_or(0) >= kNearLimit;
  if (layer.kind == "copy")
    return "Use a narrower type for the model's inputs and outputs, or run fewer steps on the CPU: "
           "see model compile --advice.";
  if (layer.kind == "control")
    return "This branches, loops or takes a size. In a loop, use fewer iterations, or a smaller "
           "state, which each iteration copies.";
  if (layer.kind == "pack")
    return "This prepares the next step's operand. If that is a weight, make it constant.";
  if (layer.kind == "map") {
    return layer.is_bound_by_memory || !layer.ShareOfLimit()
               ? "Use smaller tensors or narrower types: the time goes on moving data."
               : "Use more threads or a cheaper operator: the time goes on arithmetic.";
  }
  if (!layer.is_tuned) return "Compile with --tune: this is the default config.";
  if (layer.is_bound_by_memory)
    return "Use narrower weights or a larger batch: the time goes on waiting for memory.";
  if (is_near_limit)
    return "This is near the peak. Only more cores, narrower types or less work will gain much.";
  return "Compile with a longer --tune, which may find a faster kernel.";
}

}  // namespace tiletune::model
