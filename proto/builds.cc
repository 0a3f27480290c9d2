#include "proto/builds.h"

#include <algorithm>
#include <map>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

// Greater is better.
using Merit = std::tuple<int, bool, size_t, int64_t>;

// Throws Error with a phrase about the build if it cannot run.
Merit MeritOf(const PackagedModel& build, const Host& host) {
  const Program& program = build.program;
  if (program.arch != kAnyArch && program.arch != host.arch)
    throw InputError("is for {}, and this device is {}", program.arch, host.arch);
  for (const std::string& feature : program.features) {
    if (!host.has(feature)) throw InputError("needs {}, which this processor lacks", feature);
  }
  const int64_t threads = build.model.threads;
  const int64_t fit = threads <= host.cores ? threads : -threads;
  if (!IsMixed(program)) return {1, false, program.features.size(), fit};

  GpuAbilities gpu;
  try {
    gpu = host.gpu();
  } catch (const Error& error) {
    throw InputError("needs a GPU: {}", error.what());
  }
  if (const std::optional<std::string> lack = FindLack(program, gpu)) throw InputError("{}", *lack);
  const bool is_its_own = build.model.gpu && build.model.gpu->name == gpu.name;
  return {gpu.is_software ? 0 : 2, is_its_own,
          program.gpu_features.size() + program.features.size(), fit};
}

}  // namespace

std::optional<std::string> FindLack(const Program& program, const GpuAbilities& gpu) {
  for (const std::string& feature :
       program.arch == kGpuArch ? program.features : program.gpu_features) {
    if (std::ranges::count(gpu.features, feature) == 0)
      return fmt::format("needs {}, which {} lacks", feature, gpu.name);
  }
  std::optional<std::string> lack;
  const auto need = [&](uint64_t needed, uint64_t most, std::string_view limit) {
    if (needed > most && !lack)
      lack = fmt::format("needs a {} of {}, but {} has {}", limit, needed, gpu.name, most);
  };
  for (const fb::StepT& step : program.steps) {
    if (EngineOf(program, step) != fb::Engine::Gpu) continue;
    const fb::KernelT& kernel = program.kernels[step.kernel];
    need(kernel.threads, gpu.threads, "maxComputeWorkGroupInvocations");
    need(kernel.shared_bytes, gpu.shared_bytes, "maxComputeSharedMemorySize");
    need(step.bindings.size(), gpu.buffers, "maxPerStageDescriptorStorageBuffers");
    for (size_t i = 0; i < step.bindings.size(); ++i) {
      need(SpanOf(program, step, i), gpu.buffer_bytes, "maxStorageBufferRange");
      if (step.bindings[i].offset() % gpu.alignment != 0)
        return "has an offset that is no multiple of minStorageBufferOffsetAlignment";
    }
  }
  return lack;
}

std::vector<PackagedModel> RankBuilds(std::vector<PackagedModel> builds, const Host& host,
                                      BuildKind kind) {
  std::multimap<Merit, PackagedModel*, std::greater<>> by_merit;
  std::vector<std::string> reasons;
  for (PackagedModel& build : builds) {
    const BuildKind own = IsMixed(build.program) ? BuildKind::kGpu : BuildKind::kCpu;
    try {
      if (kind != BuildKind::kAny && kind != own)
        throw InputError("is not for a {}", kind == BuildKind::kGpu ? "GPU" : "CPU alone");
      by_merit.emplace(MeritOf(build, host), &build);
    } catch (const InputError& error) {
      reasons.push_back(fmt::format("the build for {} {}", build.model.device, error.what()));
    }
  }
  if (by_merit.empty()) throw InputError("{}; compile it for that device", Join(reasons, "; "));
  std::vector<PackagedModel> ranked;
  for (const auto& [merit, build] : by_merit) ranked.push_back(std::move(*build));
  return ranked;
}

}  // namespace tiletune
