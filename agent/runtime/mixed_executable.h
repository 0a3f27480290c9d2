// A program with steps on the GPU, copies to and from it, and perhaps steps on the CPU.
#pragma once

#include "agent/runtime/executable.h"
#include "agent/runtime/gpu_buffer.h"
#include "agent/runtime/gpu_executable.h"

namespace tiletune {

struct GpuPlace {
  GpuBuffer* buffer = nullptr;
  uint64_t offset = 0;
};

// Everything here throws JobError.
class MixedExecutable {
 public:
  // Each of the program's buffers has an address or a place, which must outlive this object.
  MixedExecutable(Gpu& gpu, const Program& program, std::shared_ptr<const GpuPipelines> pipelines,
                  std::span<std::byte* const> addresses, std::span<const GpuPlace> places);

  // It has the addresses, the sizes and the deadline.
  Executable& host() { return cpu_; }

  // Returns 0, or the first other status that a kernel gives.
  int32_t Run(tiletune_pool* pool);

  struct StepResult {
    RunProgress progress;
    double seconds;
  };
  StepResult RunStep(size_t step, tiletune_pool* pool, bool use_timestamps);

  // How long each submission of the last Run took.
  const std::vector<double>& submissions() const { return submissions_; }

 private:
  // The steps are all copies, or all on the host.
  RunProgress RunOnHost(size_t first, size_t end, tiletune_pool* pool);
  void Copy(const fb::StepT& step);

  std::vector<fb::StepT> steps_;

  std::vector<GpuPlace> places_;
  Executable cpu_;
  GpuExecutable gpu_;
  std::vector<double> submissions_;
};

}  // namespace tiletune
