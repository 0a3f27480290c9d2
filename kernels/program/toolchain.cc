#include "kernels/program/toolchain.h"

#include "common/error.h"
#include "common/text.h"
#include "kernels/gen/cpu_map.h"
#include "kernels/gen/gpu_map.h"
#include "kernels/gen/map_schedule.h"
#include "kernels/ir/print.h"
#include "kernels/llvm/clang.h"
#include "kernels/llvm/compile.h"
#include "kernels/llvm/linked_kernel.h"
#include "kernels/spirv/compile.h"
#include "kernels/spirv/glsl.h"
#include "kernels/spirv/shader_needs.h"

namespace tiletune {
namespace {

std::string Loops(const ir::Kernel& kernel, const Target& /*target*/) { return ir::Print(kernel); }

class CpuToolchain final : public Toolchain {
  Generator GeneratorFor(const Problem& p) const override {
    return p.workload->OnCpu(p.target, p.has_cold_weights);
  }
  std::vector<Config> OtherConfigsOf(const Map& map, const Target& t) const override {
    return OtherMapConfigs(map, t);
  }
  Stage GenerateMap(const Map& map, const Target& t, const Config& config) const override {
    return GenerateCpuMap(map, t, config);
  }
  std::string Compile(const ir::Kernel& k, const Target& t) const override {
    return CompileImage(k, t);
  }

  Emit EmitterOf(Listing listing) const override {
    if (listing == Listing::kLoops) return Loops;
    if (listing == Listing::kLlvm) return PrintLlvm;
    if (listing == Listing::kAssembly) return PrintAssembly;
    throw InputError("only a GPU has shaders; add --device vulkan, or use --emit llvm or asm");
  }

  void RequireSourceCompiler() const override { RequireClang(); }
  void CompileSource(const Source& source, const Target& t, Program& program) const override {
    program.kernels.push_back(CompileLinkedKernel(source, t.isa));
  }
  std::string ListSource(const Source& source, const Target& t, Listing listing) const override {
    return RunClang({source, t.isa},
                    listing == Listing::kLlvm ? ClangOutput::kLlvm : ClangOutput::kAssembly);
  }

  Accuracy AccuracyOf(const Target& t) const override {
    return t.isa.flushes_denormals ? kFlushingAccuracy : Accuracy();
  }

  // Many items, so that no fast core waits long for a slow one.
  ProbeLayout ProbeLayoutOf(const Target& t) const override {
    const int64_t items = t.threads == 1 ? 1 : int64_t{16} * t.threads;
    return {.lanes = t.isa.lanes,
            .slots = t.threads,
            .items = items,
            .turns = 8192,
            .registers = t.isa.registers,
            .memory_bytes = 8 << 20,
            .memory_items = items,
            .cache_bytes = t.l2_bytes};
  }

  // A cycle has two multiply-adds a lane.
  double FlopsPerCost(const Target& t) const override { return 4.0 * t.isa.lanes * t.threads; }
  double GuessPeak(const Target& t, double hertz) const override { return hertz * FlopsPerCost(t); }
  double GraceSeconds() const override { return 2; }
  bool PlacesBuffers() const override { return true; }
};

class VulkanToolchain final : public Toolchain {
  static std::string Glsl(const ir::Kernel& k, const Target& t) { return WriteGlsl(k, t); }

  template <typename T>
  static T ByKind(const Target& t, T integrated, T discrete, T software) {
    if (t.gpu->kind == GpuKind::kSoftware) return software;
    return t.gpu->kind == GpuKind::kDiscrete ? discrete : integrated;
  }

  Generator GeneratorFor(const Problem& p) const override { return p.workload->OnVulkan(p.target); }
  std::vector<Config> OtherConfigsOf(const Map& map, const Target& /*target*/) const override {
    return OtherGpuMapConfigs(map);
  }
  Stage GenerateMap(const Map& map, const Target& /*target*/, const Config& config) const override {
    return GenerateGpuMap(map, config);
  }
  std::string Compile(const ir::Kernel& k, const Target& t) const override {
    return CompileGlsl(Glsl(k, t));
  }

  Emit EmitterOf(Listing listing) const override {
    if (listing == Listing::kLoops) return Loops;
    if (listing == Listing::kGlsl) return Glsl;
    if (listing == Listing::kSpirv)
      return [](const auto& k, const auto& t) { return DisassembleSpirv(CompileGlsl(Glsl(k, t))); };
    throw InputError("a GPU's driver makes its own machine code; use --emit glsl or spirv");
  }

  void CompileSource(const Source& source, const Target& t, Program& program) const override {
    const std::string module = CompileGlsl(source);
    CheckShader(module, source, t);
    const ShaderNeeds needs = ReadShaderNeeds(module);
    fb::KernelT& kernel = program.kernels.emplace_back();
    kernel.name = "main";
    kernel.image = {module.begin(), module.end()};
    kernel.threads = static_cast<uint32_t>(needs.threads());
    kernel.shared_bytes = static_cast<uint32_t>(needs.shared_bytes);
    fb::StepT& step = program.steps.front();
    step.workgroups = {source.workgroups.begin(), source.workgroups.end()};
    // With no span, a binding takes in the band of poison that shows an overrun.
    for (uint32_t i = 0; i < step.bindings.size(); ++i) {
      const uint64_t bytes = program.buffers[step.bindings[i].buffer()].bytes;
      step.spans.push_back(needs.sized_bindings.contains(i) ? bytes : 0);
    }
    program.features = {needs.features.begin(), needs.features.end()};
    for (fb::BufferT& buffer : program.buffers) buffer.is_watched = buffer.role == fb::Role::Input;
  }
  std::string ListSource(const Source& source, const Target& /*target*/,
                         Listing /*listing*/) const override {
    return DisassembleSpirv(CompileGlsl(source));
  }

  std::optional<Misfit> FindMisfit(const Workload& w, const Target& target) const override {
    const GpuLimits& gpu = *target.gpu;
    const std::vector<Operand> tensors = OperandsOf(*w);
    for (const Operand& tensor : tensors) {
      const auto bytes = static_cast<double>(tensor.bytes());
      if (bytes <= static_cast<double>(gpu.buffer_bytes)) continue;
      return Misfit{fmt::format("{} has {} of {}, but this GPU's maxStorageBufferRange is {}",
                                Spell(Tunable(w)), FormatBytes(bytes), tensor.name,
                                FormatBytes(static_cast<double>(gpu.buffer_bytes))),
                    "cut the layer into parts"};
    }
    if (std::ssize(tensors) <= gpu.buffers) return std::nullopt;
    return Misfit{
        fmt::format("{} has {} tensors, but this GPU's maxPerStageDescriptorStorageBuffers is {}",
                    Spell(Tunable(w)), tensors.size(), gpu.buffers),
        w->is_custom() ? "hold several arrays in one buffer"
                       : "use a shorter epilogue, or add the bias to the residual"};
  }

  Accuracy AccuracyOf(const Target& /*target*/) const override { return kVulkanAccuracy; }

  // A GPU cannot flush a buffer, so it gets one that outgrows its caches.
  ProbeLayout ProbeLayoutOf(const Target& t) const override {
    const int64_t bytes = ByKind(t, 16, 120, 16) << 20;
    return {.lanes = 4,
            .threads = 64,
            .items = ByKind(t, 512, 8192, 32),
            .turns = 512,
            .registers = 10,
            .memory_bytes = bytes,
            .memory_items = bytes >> 16};
  }

  // Its cost is in multiply-adds.
  double FlopsPerCost(const Target& /*target*/) const override { return 2; }
  double GuessPeak(const Target& t, double /*hertz*/) const override {
    return ByKind(t, 3e11, 5e12, 3e10);
  }

  // The first call waits for the driver's compiler.
  double GraceSeconds() const override { return 30; }
  bool PlacesBuffers() const override { return false; }
};

}  // namespace

const Toolchain& ToolchainFor(const Target& target) {
  static const CpuToolchain kCpu;
  static const VulkanToolchain kVulkan;
  return target.gpu ? static_cast<const Toolchain&>(kVulkan) : kCpu;
}

}  // namespace tiletune
