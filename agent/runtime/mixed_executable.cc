#include "agent/runtime/mixed_executable.h"

#include <algorithm>

#include "common/clock.h"

namespace tiletune {
namespace {

std::vector<VkDescriptorBufferInfo> RangesOf(const Program& program,
                                             std::span<const GpuPlace> places) {
  std::vector<VkDescriptorBufferInfo> ranges(places.size());
  for (size_t i = 0; i < places.size(); ++i) {
    const auto [buffer, offset] = places[i];
    if (buffer != nullptr)
      ranges[i] = {buffer->handle(), offset, InWholeWords(program.buffers[i].bytes)};
  }
  return ranges;
}

}  // namespace

MixedExecutable::MixedExecutable(Gpu& gpu, const Program& program,
                                 std::shared_ptr<const GpuPipelines> pipelines,
                                 std::span<std::byte* const> addresses,
                                 std::span<const GpuPlace> places)
    : steps_(program.steps),
      addresses_(addresses.begin(), addresses.end()),
      places_(places.begin(), places.end()),
      cpu_(program, addresses),
      gpu_(gpu, program, std::move(pipelines), RangesOf(program, places)) {}

void MixedExecutable::Rebind(std::span<std::byte* const> addresses) {
  std::ranges::copy(addresses, addresses_.begin());
  cpu_.Rebind(addresses);
}

int32_t MixedExecutable::Run(tiletune_pool* pool) {
  submissions_.clear();
  for (size_t first = 0, end = 0; first < steps_.size(); first = end) {
    while (end < steps_.size() && steps_[end].engine == steps_[first].engine) ++end;
    if (steps_[first].engine == fb::Engine::Gpu) {
      gpu_.RunSteps(first, end, false);
      std::ranges::copy(gpu_.submissions(), std::back_inserter(submissions_));
    } else if (const int32_t status = RunOnHost(first, end, pool); status != 0) {
      return status;
    }
  }
  return 0;
}

MixedExecutable::StepResult MixedExecutable::RunStep(size_t step, tiletune_pool* pool,
                                                     bool use_timestamps) {
  if (steps_[step].engine == fb::Engine::Gpu)
    return {0, gpu_.RunSteps(step, step + 1, use_timestamps)};
  const Stopwatch stopwatch;
  const int32_t status = RunOnHost(step, step + 1, pool);
  return {status, stopwatch.Seconds()};
}

int32_t MixedExecutable::RunOnHost(size_t first, size_t end, tiletune_pool* pool) {
  if (steps_[first].engine == fb::Engine::Cpu) return cpu_.RunSteps(first, end, pool);
  for (size_t step = first; step < end; ++step) Copy(steps_[step]);
  return 0;
}

void MixedExecutable::Copy(const fb::StepT& step) {
  const bool is_upload = places_[step.bindings[0].buffer()].buffer != nullptr;
  const fb::Binding& near = step.bindings[is_upload ? 1 : 0];
  const fb::Binding& far = step.bindings[is_upload ? 0 : 1];
  const std::span bytes(addresses_[near.buffer()] + near.offset(),
                        static_cast<size_t>(step.spans[0]));
  const auto [buffer, start] = places_[far.buffer()];
  is_upload ? buffer->Write(start + far.offset(), bytes)
            : buffer->Read(start + far.offset(), bytes);
}

}  // namespace tiletune
