#include "agent/runtime/gpu_executable.h"

#include <algorithm>
#include <numeric>

namespace tiletune {

GpuExecutable::GpuExecutable(Gpu& gpu, const Program& program,
                             std::shared_ptr<const GpuPipelines> pipelines,
                             std::span<const VkDescriptorBufferInfo> buffers)
    : gpu_(gpu), pipelines_(std::move(pipelines)), submit_seconds_(program.submit_seconds) {
  Require(buffers.size() == program.buffers.size(), "a buffer has no range");
  // Neither count may be 0.
  VkDescriptorPoolSize descriptors{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1};
  for (const fb::StepT& step : program.steps) descriptors.descriptorCount += step.bindings.size();
  pool_ = gpu.Make(
      vkCreateDescriptorPool, vkDestroyDescriptorPool,
      VkDescriptorPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                 .maxSets = static_cast<uint32_t>(program.steps.size() + 1),
                                 .poolSizeCount = 1,
                                 .pPoolSizes = &descriptors},
      "bind the buffers");
  std::vector<size_t> setup;
  std::vector<size_t> main;
  for (const fb::StepT& step : program.steps) {
    const bool is_ours = EngineOf(program, step) == fb::Engine::Gpu;
    if (is_ours) (step.setup ? setup : main).push_back(steps_.size());
    steps_.push_back(is_ours ? Bind(step, buffers) : BoundStep());
  }
  setup_ = MakeSequence(setup);
  main_ = MakeSequence(main);
}

GpuExecutable::Sequence GpuExecutable::MakeSequence(const std::vector<size_t>& steps) const {
  std::vector<Pacer::Step> work;
  for (const size_t step : steps) work.push_back(steps_[step].work);
  return {steps, Pacer(work, gpu_.limits().maxComputeWorkGroupCount[0], submit_seconds_)};
}

GpuExecutable::BoundStep GpuExecutable::Bind(const fb::StepT& step,
                                             std::span<const VkDescriptorBufferInfo> buffers) {
  BoundStep bound{.pipeline = &pipelines_->at(step.kernel),
                  .work = {step.items, step.passes},
                  .count = step.count,
                  .symbols = step.symbols};
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = pool_.get(),
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &bound.pipeline->set_layout.get()};
  Check(vkAllocateDescriptorSets(gpu_.device(), &info, &bound.set), "bind the buffers");
  for (uint32_t i = 0; i < step.bindings.size(); ++i) {
    const fb::Binding& binding = step.bindings[i];
    VkDescriptorBufferInfo range = buffers[binding.buffer()];
    range.offset += binding.offset();
    range.range = std::min<uint64_t>(
        step.spans.empty() ? range.range - binding.offset() : InWholeWords(step.spans[i]),
        gpu_.limits().maxStorageBufferRange);
    const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                     .dstSet = bound.set,
                                     .dstBinding = i,
                                     .descriptorCount = 1,
                                     .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                     .pBufferInfo = &range};
    vkUpdateDescriptorSets(gpu_.device(), 1, &write, 0, nullptr);
  }
  return bound;
}

double GpuExecutable::RunSteps(size_t first, size_t end, const SizeTable& sizes,
                               bool use_timestamps) {
  if (!stretches_.contains({first, end})) {
    std::vector<size_t> steps(end - first);
    std::iota(steps.begin(), steps.end(), first);
    stretches_.emplace(std::pair(first, end), MakeSequence(steps));
  }
  Sequence& sequence = stretches_.at({first, end});
  for (size_t i = first; i < end; ++i) {
    BoundStep& step = steps_[i];
    sequence.pacer.SetItems(i - first,
                            static_cast<uint32_t>(sizes.CountOf(step.count, step.work.items)));
    for (size_t j = 0; j < step.symbols.size(); ++j)
      step.values[j] = static_cast<uint32_t>(sizes.symbols()[step.symbols[j]]);
  }
  return Run(sequence, 1, use_timestamps);
}

double GpuExecutable::Run(Sequence& sequence, int64_t calls, bool use_timestamps) {
  submissions_.clear();
  double seconds = 0;
  sequence.pacer.Run(calls, [&](std::span<const Dispatch> dispatches) {
    const SubmissionTime time = gpu_.Submit(
        [&](VkCommandBuffer commands) { Record(commands, sequence, dispatches); }, use_timestamps);
    seconds += use_timestamps ? time.timestamp_seconds : time.fence_seconds;
    return submissions_.emplace_back(time.fence_seconds);
  });
  return seconds;
}

void GpuExecutable::Record(VkCommandBuffer commands, const Sequence& sequence,
                           std::span<const Dispatch> dispatches) const {
  const Dispatch* previous = nullptr;
  for (const Dispatch& dispatch : dispatches) {
    const BoundStep& step = steps_[sequence.steps[dispatch.step]];
    const GpuPipeline& pipeline = *step.pipeline;
    if (previous != nullptr && dispatch.first_item == 0) RecordComputeBarrier(commands);
    if (previous == nullptr || previous->step != dispatch.step) {
      vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.pipeline.get());
      vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout.get(), 0, 1,
                              &step.set, 0, nullptr);
    }
    const PushConstants constants{dispatch.first_item, dispatch.pass, step.values};
    vkCmdPushConstants(commands, pipeline.layout.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                       sizeof constants, &constants);
    vkCmdDispatch(commands, dispatch.items, 1, 1);
    previous = &dispatch;
  }
}

}  // namespace tiletune
