#include "kernels/program/toolchain.h"

#include "kernels/gen/cpu_knobs.h"
#include "kernels/gen/cpu_map.h"
#include "kernels/gen/cpu_matmul.h"
#include "kernels/gen/cpu_space.h"
#include "kernels/gen/gpu_knobs.h"
#include "kernels/gen/gpu_map.h"
#include "kernels/gen/gpu_matmul.h"
#include "kernels/gen/gpu_space.h"
#include "kernels/gen/packed_layout.h"
#include "kernels/ir/print.h"
#include "kernels/llvm/compile.h"
#include "kernels/spirv/compile.h"
#include "kernels/spirv/glsl.h"

namespace tiletune {
namespace {

std::string Loops(const ir::Kernel& kernel, const Target& /*target*/) { return ir::Print(kernel); }

std::string Glsl(const ir::Kernel& kernel, const Target& target) {
  return WriteGlsl(kernel, target.isa);
}

std::string Spirv(const ir::Kernel& kernel, const Target& target) {
  return CompileGlsl(Glsl(kernel, target));
}

std::string SpirvText(const ir::Kernel& kernel, const Target& target) {
  return DisassembleSpirv(Spirv(kernel, target));
}

Toolchain ForCpu() {
  return {
      .definition = DefineCpuSpace,
      .generate_matmul = [](const Problem& p,
                            const Config& c) { return GenerateCpuMatmul(p, Overlay(c)); },
      .generate_map = GenerateCpuMap,
      .pack_weight = [](const Problem& p, const Config& c,
                        const Tensor& weight) { return PackWeight(p, Overlay(c), weight); },
      // A cycle has two multiply-adds a lane.
      .flops_per_cost = [](const Target& t) { return 4.0 * t.isa.lanes * t.threads; },
      .compile = CompileImage,
      .listings = {{Listing::kLoops, Loops},
                   {Listing::kLlvm, PrintLlvm},
                   {Listing::kAssembly, PrintAssembly}},
      .other_listing = "only a GPU has shaders; add --device vulkan, or use --emit llvm or asm"};
}

Toolchain ForVulkan() {
  return {
      .definition = DefineGpuSpace,
      .generate_matmul = [](const Problem& p,
                            const Config& c) { return GenerateGpuMatmul(p, GpuOverlay(c)); },
      .generate_map = [](const Map& map, const Target&) { return GenerateGpuMap(map); },
      .pack_weight = [](const Problem& p, const Config& c,
                        const Tensor& weight) { return PackWeight(p, GpuOverlay(c), weight); },
      // Its cost is in multiply-adds.
      .flops_per_cost = [](const Target&) { return 2.0; },
      .compile = Spirv,
      .listings = {{Listing::kLoops, Loops}, {Listing::kGlsl, Glsl}, {Listing::kSpirv, SpirvText}},
      .other_listing = "a GPU's driver makes its own machine code; use --emit glsl or spirv"};
}

}  // namespace

const Toolchain& ToolchainFor(const Target& target) {
  static const Toolchain kCpu = ForCpu();
  static const Toolchain kVulkan = ForVulkan();
  return target.gpu ? kVulkan : kCpu;
}

}  // namespace tiletune
