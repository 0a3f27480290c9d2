#include "agent/runtime/gpu.h"

#include "proto/tables/failure.h"

namespace tiletune {

static_assert(kMaxShaderSymbols == kTtMaxShaderSymbols);

Gpu OpenGpu(size_t index) { return Gpu(OrThrow(TtOpenGpu(TtGpuAt(TtLoadVulkan, index)))); }

GpuBuffer MakeGpuBuffer(const Gpu& gpu, size_t bytes) {
  return GpuBuffer(OrThrow(TtMakeGpuBuffer(gpu.get(), bytes)));
}

// A package may have been made for another GPU, and beyond a limit anything can happen.
GpuPipelines CompilePipelines(const Gpu& gpu, const Program& program) {
  Validate(program);
  if (program.arch != kGpuArch && !IsMixed(program))
    throw JobError("the program is for {}, not a GPU; make it with --device vulkan", program.arch);
  Tables tables;
  const TtGpuAbilities abilities = TtAbilitiesOf(gpu->physical);
  if (!TtCheckGpuNeeds(tables.Add<TtGpuNeeds>(TtGpuNeedsOf(program)), &abilities))
    throw JobError("the program {}; tune it for this GPU", TtLastMessage());
  return GpuPipelines(
      OrThrow(TtCompilePipelines(gpu.get(), tables.Add<TtProgram>(TtProgramOf(program)), nullptr)));
}

GpuExecutable::GpuExecutable(const Program& program, std::shared_ptr<const GpuPipelines> pipelines,
                             std::span<std::byte* const> addresses,
                             std::span<const TtGpuPlace> places)
    : host_(program, addresses), pipelines_(std::move(pipelines)) {
  Require(places.size() == program.buffers.size(), "a buffer has no place");
  runner_.reset(OrThrow(TtMakeGpuRunner(host_.runner()->program, pipelines_->get(), places.data(),
                                        host_.sizes().get())));
  runner_->observer = &submissions_;
  runner_->on_submission = [](void* observer, double seconds) {
    static_cast<std::vector<double>*>(observer)->push_back(seconds);
  };
}

void GpuExecutable::Begin(bool use_timestamps) {
  submissions_.clear();
  runner_->seconds = 0;
  runner_->uses_timestamps = use_timestamps;
}

double GpuExecutable::RunShaders(bool setup, int64_t calls, bool use_timestamps) {
  Begin(use_timestamps);
  OrThrow(TtRunShaders(runner_.get(), setup, calls));
  return gpu_seconds();
}

TtProgress GpuExecutable::RunSteps(TtWord first, TtWord end, tiletune_pool* pool,
                                   bool use_timestamps) {
  Begin(use_timestamps);
  const TtProgress progress = TtRunSteps(host_.runner(), runner_.get(), first, end, pool);
  OrThrow(progress.status != kTtGpuFailed);
  return progress;
}

}  // namespace tiletune
