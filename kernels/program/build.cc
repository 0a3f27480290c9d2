#include "kernels/program/build.h"

#include <algorithm>
#include <ranges>
#include <type_traits>

#include "common/error.h"
#include "kernels/gen/prologue.h"
#include "kernels/program/size_writer.h"

namespace tiletune {
namespace {

Generator GeneratorFor(const Problem& problem) {
  const Toolchain& toolchain = ToolchainFor(problem.target);
  if (const std::optional<Misfit> misfit = toolchain.FindMisfit(problem.workload, problem.target))
    throw InputError("{}; {}", misfit->reason, misfit->remedy);
  return toolchain.GeneratorFor(problem);
}

template <typename Use>
OrFailure<std::invoke_result_t<Use, Plan>> WithPlan(const Problem& problem, const Config& config,
                                                    Use use) try {
  const OrFailure<Plan> plan = GeneratePlan(problem, config);
  if (const auto* rejection = std::get_if<Failure>(&plan)) return *rejection;
  return use(std::get<Plan>(plan));
} catch (const JobError& error) {
  return Failure{Fault::kCompileError, error.what()};
}

std::vector<fb::BufferT> DeclareBuffers(const std::optional<Problem>& problem, const Plan& plan) {
  std::vector<fb::BufferT> buffers;
  const auto declare = [&](std::string name, fb::Role role, int64_t bytes, uint32_t alignment) {
    buffers.push_back({.name = std::move(name),
                       .role = role,
                       .bytes = static_cast<uint64_t>(bytes),
                       .alignment = alignment});
  };
  if (problem) {
    std::vector<Operand> inputs = problem->workload->Inputs();
    for (const Term& read : problem->prologue ? TensorsRead(problem->prologue->term) : Terms())
      inputs.push_back(
          {SourceName(read.As<Read>()->tensor), read.element(), read.As<Read>()->shape.high()});
    const auto declare_operand = [&](const Operand& operand, fb::Role role) {
      declare(operand.name, role, operand.bytes(),
              std::max(operand.alignment, TraitsOf(operand.element).bytes));
    };
    for (const Operand& input : inputs) declare_operand(input, fb::Role::Input);
    for (const Operand& output : problem->workload->Outputs()) {
      declare_operand(output, fb::Role::Output);
      const auto read = std::ranges::find(inputs, output.name, &Operand::name);
      if (read != inputs.end())
        buffers.back().restored_from = static_cast<int>(read - inputs.begin());
    }
  }
  for (const Temporary& temporary : plan.temporaries) {
    declare(temporary.name, temporary.is_constant ? fb::Role::Constant : fb::Role::Scratch,
            temporary.bytes, 64);
  }
  return buffers;
}

fb::KernelT CompileKernel(const ir::Kernel& kernel, const Target& target) {
  const std::string image = ToolchainFor(target).Compile(kernel, target);
  fb::KernelT compiled;
  compiled.name = kernel.name;
  compiled.image = {image.begin(), image.end()};
  compiled.threads = static_cast<uint32_t>(kernel.threads);
  for (const ir::Stmt& stmt : kernel.body) {
    const auto* alloc = std::get_if<ir::Alloc>(&stmt.node);
    if (alloc == nullptr || alloc->buffer.space != ir::Space::kShared) continue;
    compiled.shared_bytes += alloc->count * SizeOf(alloc->type.scalar);
  }
  return compiled;
}

// With no bindings yet.
fb::StepT StepOf(const Stage& stage, SizeWriter& sizes) {
  // A bound on an open size may be loose.
  constexpr int64_t kMaxOpenItems = 1 << 30;
  const int64_t items = stage.items.is_fixed()
                            ? stage.items.fixed()
                            : std::clamp(stage.items.high(), stage.slots, kMaxOpenItems);
  fb::StepT step{.items = static_cast<uint32_t>(items),
                 .slots = static_cast<uint32_t>(stage.slots),
                 .setup = stage.is_setup,
                 .passes = static_cast<uint32_t>(stage.passes),
                 .count = sizes.AddCount(stage.items)};
  for (const auto& [symbol, var] : stage.kernel.symbols) step.symbols.push_back(symbol);
  return step;
}

// Of an input and an output of one name, the output.
fb::Binding BindingOf(const Program& program, const std::string& name) {
  const auto reversed = std::views::reverse(program.buffers);
  const auto buffer = std::ranges::find(reversed, name, &fb::BufferT::name);
  Require(buffer != reversed.end(), "a kernel binds an unknown buffer");
  return {static_cast<uint32_t>(reversed.end() - buffer - 1), 0};
}

Program Assemble(const std::optional<Problem>& problem, const Target& target, const Plan& plan) {
  Program program;
  program.arch = target.isa.arch;
  if (target.gpu) program.features = target.isa.Features();
  program.buffers = DeclareBuffers(problem, plan);
  for (const fb::BufferT& buffer : program.buffers) {
    if (target.isa.pointer_bits == 32 && buffer.bytes > INT32_MAX) {
      throw JobError("'{}' is too large for a 32-bit processor; use a smaller shape", buffer.name);
    }
  }
  SizeWriter sizes(program);
  for (const Stage& stage : plan.stages) {
    fb::StepT step = StepOf(stage, sizes);
    step.kernel = static_cast<uint32_t>(program.kernels.size());
    for (const ir::Buffer& binding : stage.kernel.bindings)
      step.bindings.push_back(BindingOf(program, binding.name));
    program.kernels.push_back(CompileKernel(stage.kernel, target));
    program.steps.push_back(std::move(step));
  }
  if (plan.source) {
    fb::StepT& step = program.steps.emplace_back();
    for (const SourceBinding& binding : plan.source->bindings)
      step.bindings.push_back(BindingOf(program, binding.name));
    ToolchainFor(target).CompileSource(*plan.source, target, program);
  }
  return program;
}

// A shader's #version must come first.
std::string ListWithMacros(const Source& source) {
  std::string text = source.files.texts.at(source.files.main) + "\n";
  const size_t version = source.entry.empty() ? text.find("#version") : std::string::npos;
  return text.insert(version == std::string::npos ? 0 : text.find('\n', version) + 1,
                     source.Defines());
}

}  // namespace

OrFailure<Plan> GeneratePlan(const Problem& problem, const Config& config) {
  const OrFailure<Config> complete = CompleteConfig(problem, config);
  if (const auto* rejection = std::get_if<Failure>(&complete)) return *rejection;
  const Generator generator = GeneratorFor(problem);
  if (problem.prologue)
    return generator.generate_with_prologue(std::get<Config>(complete), problem.open_sizes,
                                            *problem.prologue);
  return problem.open_sizes.empty()
             ? generator.generate(std::get<Config>(complete))
             : generator.generate_open(std::get<Config>(complete), problem.open_sizes);
}

Program CompilePlan(const Problem& problem, const Plan& plan) {
  return Assemble(problem, Narrow(problem.target, problem.workload->dtype()), plan);
}

Program BuildProbe(Probe probe, const Target& target, const DType& dtype) {
  return Assemble(
      std::nullopt, Narrow(target, dtype),
      GenerateProbe(probe, ToolchainFor(target).ProbeLayoutOf(target), target.isa, dtype).plan);
}

Program BuildMap(const Map& map, const Target& target, const Config& config) {
  const Stage stage = ToolchainFor(target).GenerateMap(map, target, config);
  Program program{
      .kernels = {CompileKernel(stage.kernel, {.isa = target.isa.Level(), .gpu = target.gpu})}};
  SizeWriter sizes(program);
  program.steps = {StepOf(stage, sizes)};
  return program;
}

Space SearchSpace(const Problem& problem, const Overrides& overrides) {
  return MakeSpace(GeneratorFor(problem).space, overrides);
}

OrFailure<Program> BuildProgram(const Problem& problem, const Config& config) {
  return WithPlan(problem, config, [&](const Plan& plan) { return CompilePlan(problem, plan); });
}

OrFailure<Config> CompleteConfig(const Problem& problem, const Config& config) {
  return Complete(GeneratorFor(problem).space, config);
}

double EstimateEffort(const Problem& problem, const Config& config) {
  return GeneratorFor(problem).space.estimate(config).cost *
         ToolchainFor(problem.target).FlopsPerCost(problem.target);
}

std::string PackWeight(const Problem& problem, const Config& config, const TensorByName& inputs) {
  return GeneratorFor(problem).pack_weight(config, inputs);
}

std::optional<Term> UnpackWeight(const Problem& problem, const Config& config,
                                 const std::string& input, const Term& offset,
                                 const PackedReader& read) {
  const Generator generator = GeneratorFor(problem);
  return generator.unpack_weight ? generator.unpack_weight(config, input, offset, read)
                                 : std::nullopt;
}

OrFailure<std::string> ListProgram(const Problem& problem, const Config& config, Listing listing) {
  const Toolchain::Emit emit = ToolchainFor(problem.target).EmitterOf(listing);
  return WithPlan(problem, config, [&](const Plan& plan) {
    const Target target = Narrow(problem.target, problem.workload->dtype());
    if (const std::optional<Source>& source = plan.source) {
      if (listing == Listing::kLoops || listing == Listing::kGlsl) return ListWithMacros(*source);
      return ToolchainFor(target).ListSource(*source, target, listing);
    }
    std::string text;
    for (const Stage& stage : plan.stages) {
      text += (text.empty() ? "" : "\n") + emit(stage.kernel, target);
    }
    return text;
  });
}

}  // namespace tiletune
