#include "kernels/program/build.h"

#include <algorithm>
#include <type_traits>

#include "common/error.h"
#include "kernels/gen/cpu_map.h"
#include "kernels/gen/cpu_matmul.h"
#include "kernels/gen/cpu_space.h"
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

Menu MenuFor(const Problem& problem) {
  return problem.target.gpu ? GpuMenu(problem) : CpuMenu(problem);
}

template <typename Use>
OrFailure<std::invoke_result_t<Use, Plan>> WithPlan(const Problem& problem, const Config& config,
                                                    Use use) {
  const OrFailure<Config> complete = CompleteConfig(problem, config);
  if (const auto* rejection = std::get_if<Failure>(&complete)) return *rejection;
  const auto& knobs = std::get<Config>(complete);
  try {
    return use(problem.target.gpu ? GenerateGpuMatmul(problem, GpuSchedule().With(knobs))
                                  : GenerateCpuMatmul(problem, Overlay(knobs)));
  } catch (const JobError& error) {
    return Failure{Fault::kCompileError, error.what()};
  }
}

std::vector<fb::BufferT> DeclareBuffers(const std::optional<Workload>& workload, const Plan& plan) {
  std::vector<fb::BufferT> buffers;
  const auto declare = [&](std::string name, fb::Role role, int64_t bytes, uint32_t alignment) {
    buffers.push_back({.name = std::move(name),
                       .role = role,
                       .bytes = static_cast<uint64_t>(bytes),
                       .alignment = alignment});
  };
  if (workload) {
    for (const Operand& input : Inputs(*workload)) {
      declare(input.name, fb::Role::Input, input.bytes(), TraitsOf(input.element).bytes);
    }
    const Operand output = Output(*workload);
    declare(output.name, fb::Role::Output, output.bytes(), TraitsOf(output.element).bytes);
  }
  for (const Temporary& temporary : plan.temporaries) {
    declare(temporary.name, temporary.is_constant ? fb::Role::Constant : fb::Role::Scratch,
            temporary.bytes, 64);
  }
  return buffers;
}

std::string ListKernel(const ir::Kernel& kernel, const Target& target, Listing listing) {
  switch (listing) {
    case Listing::kLoops: return ir::Print(kernel);
    case Listing::kLlvm: return PrintLlvm(kernel, target);
    case Listing::kAssembly: return PrintAssembly(kernel, target);
    case Listing::kGlsl: return WriteGlsl(kernel, target.isa);
    case Listing::kSpirv: return DisassembleSpirv(CompileGlsl(WriteGlsl(kernel, target.isa)));
  }
  ReportBug("unknown listing");
}

Program Assemble(const std::optional<Workload>& workload, const Target& target, const Plan& plan) {
  Program program;
  program.arch = target.isa.arch;
  if (target.gpu) program.features = target.isa.Features();
  program.buffers = DeclareBuffers(workload, plan);
  for (const fb::BufferT& buffer : program.buffers) {
    if (target.isa.pointer_bits == 32 && buffer.bytes > INT32_MAX) {
      throw JobError("'{}' is too large for a 32-bit processor", buffer.name);
    }
  }
  for (const Stage& stage : plan.stages) {
    fb::StepT step{.kernel = static_cast<uint32_t>(program.kernels.size()),
                   .items = static_cast<uint32_t>(stage.items),
                   .slots = static_cast<uint32_t>(stage.slots),
                   .setup = stage.is_setup,
                   .passes = static_cast<uint32_t>(stage.passes)};
    for (const ir::Buffer& binding : stage.kernel.bindings) {
      const auto buffer = std::ranges::find(program.buffers, binding.name, &fb::BufferT::name);
      Require(buffer != program.buffers.end(), "a kernel binds an unknown buffer");
      step.bindings.emplace_back(buffer - program.buffers.begin(), 0);
    }
    program.kernels.push_back(CompileKernel(stage.kernel, target));
    program.steps.push_back(std::move(step));
  }
  return program;
}

}  // namespace

fb::KernelT CompileKernel(const ir::Kernel& kernel, const Target& target) {
  const std::string image =
      target.gpu ? CompileGlsl(WriteGlsl(kernel, target.isa)) : CompileImage(kernel, target);
  fb::KernelT compiled{.name = kernel.name,
                       .image = {image.begin(), image.end()},
                       .threads = static_cast<uint32_t>(kernel.threads)};
  for (const ir::Stmt& stmt : kernel.body) {
    const auto* alloc = std::get_if<ir::Alloc>(&stmt.node);
    if (alloc == nullptr || alloc->buffer.space != ir::Space::kShared) continue;
    compiled.shared_bytes += alloc->count * SizeOf(alloc->type.scalar);
  }
  return compiled;
}

Program CompilePlan(const Problem& problem, const Plan& plan) {
  return Assemble(problem.workload, Narrow(problem.target, problem.workload.dtype), plan);
}

Program BuildProbe(Probe probe, const Target& target, const DType& dtype) {
  return Assemble(std::nullopt, Narrow(target, dtype), GenerateProbe(probe, target, dtype).plan);
}

Program BuildMap(const Map& map, const Target& target) {
  const Stage stage = target.gpu ? GenerateGpuMap(map) : GenerateCpuMap(map, target);
  return {.kernels = {CompileKernel(stage.kernel, {.isa = target.isa.Level(), .gpu = target.gpu})},
          .steps = {{.items = static_cast<uint32_t>(stage.items),
                     .slots = static_cast<uint32_t>(stage.slots)}}};
}

Space SearchSpace(const Problem& problem, const Overrides& overrides) {
  return MakeSpace(MenuFor(problem), overrides);
}

OrFailure<Program> BuildProgram(const Problem& problem, const Config& config) {
  return WithPlan(problem, config, [&](const Plan& plan) { return CompilePlan(problem, plan); });
}

OrFailure<Config> CompleteConfig(const Problem& problem, const Config& config) {
  return Complete(MenuFor(problem), config);
}

// A CPU's estimate counts cycles of two multiply-adds a lane, and a GPU's counts multiply-adds.
double EstimateEffort(const Problem& problem, const Config& config) {
  const Target& t = problem.target;
  return MenuFor(problem).foresee(config).cost * (t.gpu ? 2 : 4 * t.isa.lanes * t.threads);
}

PanelLayout PanelLayoutOf(const Problem& problem, const Config& config) {
  return PanelLayoutOf(problem, Overlay(config));
}

std::string PackWeight(const Problem& problem, const Config& config, const Tensor& weight) {
  return problem.target.gpu ? PackWeight(problem, GpuSchedule().With(config), weight)
                            : PackWeight(problem, Overlay(config), weight);
}

OrFailure<std::string> ListProgram(const Problem& problem, const Config& config, Listing listing) {
  const bool is_shader = listing == Listing::kGlsl || listing == Listing::kSpirv;
  if (is_shader && !problem.target.gpu) {
    throw InputError("only a GPU has shaders; add --device vulkan, or use --emit llvm or asm");
  }
  if (!is_shader && listing != Listing::kLoops && problem.target.gpu) {
    throw InputError("a GPU's driver makes its own machine code; use --emit glsl or spirv");
  }
  return WithPlan(problem, config, [&](const Plan& plan) {
    const Target target = Narrow(problem.target, problem.workload.dtype);
    std::string text;
    for (const Stage& stage : plan.stages) {
      text += (text.empty() ? "" : "\n") + ListKernel(stage.kernel, target, listing);
    }
    return text;
  });
}

}  // namespace tiletune
