// The driver's objects on a GPU, for C++. Everything here throws JobError.
#pragma once

#include "agent/runtime/driver/gpu_runner.h"
#include "agent/runtime/executable.h"

namespace tiletune {

template <typename T, void (*Free)(T*)>
struct Freer {
  void operator()(T* object) const { Free(object); }
};
template <typename T, void (*Free)(T*)>
using Owned = std::unique_ptr<T, Freer<T, Free>>;

using Gpu = Owned<TtGpu, TtCloseGpu>;
using GpuBuffer = Owned<TtGpuBuffer, TtFreeGpuBuffer>;
using GpuPipelines = Owned<TtPipelines, TtFreePipelines>;

Gpu OpenGpu(size_t index);
GpuBuffer MakeGpuBuffer(const Gpu& gpu, size_t bytes);

// Throws InputError for a malformed program, and names the limit for one that this GPU cannot run.
GpuPipelines CompilePipelines(const Gpu& gpu, const Program& program);

// A program with all or some of its steps on a GPU.
class GpuExecutable {
 public:
  // Each of the program's buffers has an address or a place, which must outlive this object.
  GpuExecutable(const Program& program, std::shared_ptr<const GpuPipelines> pipelines,
                std::span<std::byte* const> addresses, std::span<const TtGpuPlace> places);

  Executable& host() { return host_; }

  // For a program that is wholly for a GPU. Returns the seconds of all the submissions together.
  double RunShaders(bool setup, int64_t calls, bool use_timestamps = false);

  // For any other.
  TtProgress RunSteps(TtWord first, TtWord end, tiletune_pool* pool, bool use_timestamps = false);

  // Of the last of those: the same sum, and each submission on the host's clock.
  double gpu_seconds() const { return runner_->seconds; }
  const std::vector<double>& submissions() const { return submissions_; }

 private:
  void Begin(bool use_timestamps);

  Executable host_;
  std::shared_ptr<const GpuPipelines> pipelines_;
  Owned<TtGpuRunner, TtFreeGpuRunner> runner_;
  std::vector<double> submissions_;
};

}  // namespace tiletune
