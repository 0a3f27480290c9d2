#include "kernels/program/build.h"

#include <algorithm>
#include <type_traits>

#include "common/error.h"
#include "kernels/gen/cpu_matmul.h"
#include "kernels/gen/cpu_space.h"
#include "kernels/ir/print.h"
#include "kernels/llvm/compile.h"

namespace tiletune {
namespace {

template <typename Use>
OrFailure<std::invoke_result_t<Use, CpuSchedule>> WithSchedule(const Problem& problem,
                                                               const Config& config, Use use) {
  const OrFailure<CpuSchedule> schedule = CompleteSchedule(problem, config);
  if (const auto* rejection = std::get_if<Failure>(&schedule)) return *rejection;
  try {
    return use(std::get<CpuSchedule>(schedule));
  } catch (const JobError& error) {
    return Failure{Fault::kCompileError, error.what()};
  }
}

std::vector<fb::BufferT> DeclareBuffers(const Workload& workload, const Plan& plan) {
  std::vector<fb::BufferT> buffers;
  const auto declare = [&](std::string name, fb::Role role, int64_t floats, uint32_t alignment) {
    buffers.push_back({.name = std::move(name),
                       .role = role,
                       .bytes = floats * sizeof(float),
                       .alignment = alignment});
  };
  for (const Operand& input : Inputs(workload)) {
    declare(input.name, fb::Role::Input, ElementCount(input.shape), alignof(float));
  }
  const Operand output = Output(workload);
  declare(output.name, fb::Role::Output, ElementCount(output.shape), alignof(float));
  for (const Temporary& temporary : plan.temporaries) {
    declare(temporary.name, temporary.is_constant ? fb::Role::Constant : fb::Role::Scratch,
            temporary.floats, 64);
  }
  return buffers;
}

std::string ListKernel(const ir::Kernel& kernel, const Target& target, Listing listing) {
  switch (listing) {
    case Listing::kLoops: return ir::Print(kernel);
    case Listing::kLlvm: return PrintLlvm(kernel, target);
    case Listing::kAssembly: return PrintAssembly(kernel, target);
  }
  ReportBug("unknown listing");
}

}  // namespace

Program CompilePlan(const Problem& problem, const Plan& plan) {
  Program program;
  program.arch = problem.target.isa.arch;
  program.buffers = DeclareBuffers(problem.workload, plan);
  for (const Stage& stage : plan.stages) {
    fb::StepT step{.kernel = static_cast<uint32_t>(program.kernels.size()),
                   .items = static_cast<uint32_t>(stage.items),
                   .slots = static_cast<uint32_t>(stage.slots),
                   .setup = stage.is_setup};
    for (const ir::Buffer& binding : stage.kernel.bindings) {
      const auto buffer = std::ranges::find(program.buffers, binding.name, &fb::BufferT::name);
      Require(buffer != program.buffers.end(), "a kernel binds an unknown buffer");
      step.bindings.emplace_back(buffer - program.buffers.begin(), 0);
    }
    const std::string image = CompileImage(stage.kernel, problem.target);
    program.kernels.push_back({.name = stage.kernel.name, .image = {image.begin(), image.end()}});
    program.steps.push_back(std::move(step));
  }
  return program;
}

OrFailure<Program> BuildProgram(const Problem& problem, const Config& config) {
  return WithSchedule(problem, config, [&](const CpuSchedule& schedule) {
    return CompilePlan(problem, GenerateCpuMatmul(problem, schedule));
  });
}

OrFailure<Config> CompleteConfig(const Problem& problem, const Config& config) {
  return WithSchedule(problem, config,
                      [&](const CpuSchedule& schedule) { return ToConfig(problem, schedule); });
}

OrFailure<std::string> ListProgram(const Problem& problem, const Config& config, Listing listing) {
  return WithSchedule(problem, config, [&](const CpuSchedule& schedule) {
    std::string text;
    for (const Stage& stage : GenerateCpuMatmul(problem, schedule).stages) {
      text += (text.empty() ? "" : "\n") + ListKernel(stage.kernel, problem.target, listing);
    }
    return text;
  });
}

}  // namespace tiletune
