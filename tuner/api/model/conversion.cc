#include "tuner/api/model/conversion.h"

#include <cmath>

#include "kernels/gen/micro_kernels.h"
#include "tuner/api/model/package_runner.h"

namespace tiletune::api {
namespace {

Movement MovementOf(const std::string& name, const Tensor& after, const Tensor& before) {
  if (after.shape != before.shape) return {name, HUGE_VAL, HUGE_VAL};
  double moved = 0;
  double own = 0;
  for (size_t i = 0, size = before.size(); i < size; ++i) {
    if (!std::isfinite(before.At(i))) continue;
    moved += std::pow(after.At(i) - before.At(i), 2);
    own += std::pow(before.At(i), 2);
  }
  return {name, moved == 0 ? 0 : (std::isnan(moved) ? HUGE_VAL : std::sqrt(moved / own)),
          model::CompareTensors(after, before, /*is_quantised=*/true).error};
}

}  // namespace

void WarnOfConversion(const model::Conversion& conversion, std::span<const CompiledLayer> layers,
                      const Context& context) {
  std::set<std::string> warnings;
  bool has_blocks = false;
  for (const auto& [kernel, count] : layers) {
    const DType dtype = kernel.task.workload->dtype();
    const Device& device = kernel.task.device;
    const MicroKernel m = MicroKernelFor(dtype, device.target.isa);
    const auto lacks = [&](const char* option, const char* instructions) {
      warnings.insert(
          fmt::format("{} has no instructions for {}, so {} saves memory there, but no arithmetic",
                      device.name, instructions, option));
    };
    if (dtype.is_bfloat16() && m.data != ir::Scalar::kBf16) lacks("--precision bf16", "bfloat16");
    if (dtype.sum == Element::kF16 && m.sum != ir::Scalar::kF16) lacks("--precision f16", "halves");
    if (m.sum == ir::Scalar::kF16) {
      warnings.insert(
          "the device sums in halves, which moves the outputs further; model run --check shows how "
          "far");
    }
    if (dtype.has_blocks() && !conversion.weights.empty() && dtype.name != conversion.weights)
      warnings.insert("--weights leaves the weights that are already quantised as they are");
    has_blocks = has_blocks || dtype.has_blocks();
  }
  if (!conversion.act.empty() && !has_blocks) {
    warnings.insert("--act changes nothing, as no product runs as q4 or q8");
  }
  for (const std::string& warning : warnings) context.Warn(warning);
}

std::optional<Movement> MeasureConversion(const model::OnnxGraph& onnx, const PackagedModel& build,
                                          const Context& context) try {
  std::vector<PackagedModel> builds = {build};
  const PackagedModel converted = SizeBuilds(builds, {});
  PackagedModel original = converted;
  original.model.weights = original.model.precision = original.model.act = "";
  // One at a time, as each holds every tensor of the model.
  std::optional<model::ModelCheck> check(std::in_place, onnx, converted, Tensors());
  const Tensors inputs = check->inputs();
  const Tensors outputs = check->Outputs();
  Movement most;
  for (const auto& [name, before] : check.emplace(onnx, original, inputs).Outputs()) {
    const Movement own = MovementOf(name, outputs.at(name), before);
    if (own.largest >= most.largest) most = own;
  }
  return most;
} catch (const InputError& error) {
  context.Warn(fmt::format(
      "how far the outputs moved was not measured, as the model takes no made-up inputs: {}",
      error.what()));
  return std::nullopt;
}

}  // namespace tiletune::api
