#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "agent/runtime/gpu_pipelines.h"
#include "agent/runtime/pacer.h"
#include "proto/size_table.h"

namespace tiletune {

// A program with its shaders compiled and its buffers bound. Everything here throws JobError.
class GpuExecutable {
 public:
  // `pipelines` are the program's. `buffers` has a range for each of its buffers, no smaller than
  // that, and they must outlive this object.
  GpuExecutable(Gpu& gpu, const Program& program, std::shared_ptr<const GpuPipelines> pipelines,
                std::span<const VkDescriptorBufferInfo> buffers);

  // These wait, and return the seconds of all their submissions together.
  double Setup(bool use_timestamps = false) { return Run(setup_, 1, use_timestamps); }
  double Run(int64_t calls, bool use_timestamps = false) {
    return Run(main_, calls, use_timestamps);
  }
  // The steps from `first` up to `end`, which are all for the GPU.
  double RunSteps(size_t first, size_t end, const SizeTable& sizes, bool use_timestamps);

  // How long each submission of the last of those took, on the host's clock.
  std::span<const double> submissions() const { return submissions_; }

 private:
  struct BoundStep {
    const GpuPipeline* pipeline = nullptr;
    VkDescriptorSet set = VK_NULL_HANDLE;
    Pacer::Step work;
    int count = -1;
    std::vector<uint32_t> symbols;
    decltype(PushConstants::symbols) values{};
  };

  struct Sequence {
    std::vector<size_t> steps;
    Pacer pacer;
  };

  Sequence MakeSequence(const std::vector<size_t>& steps) const;
  BoundStep Bind(const fb::StepT& step, std::span<const VkDescriptorBufferInfo> buffers);
  double Run(Sequence& sequence, int64_t calls, bool use_timestamps);
  void Record(VkCommandBuffer commands, const Sequence& sequence,
              std::span<const Dispatch> dispatches) const;

  Gpu& gpu_;
  std::shared_ptr<const GpuPipelines> pipelines_;
  double submit_seconds_;
  Owned<VkDescriptorPool> pool_;
  std::vector<BoundStep> steps_;
  Sequence setup_ = MakeSequence({});
  Sequence main_ = MakeSequence({});
  // By first step and end.
  std::map<std::pair<size_t, size_t>, Sequence> stretches_;
  std::vector<double> submissions_;
};

}  // namespace tiletune
