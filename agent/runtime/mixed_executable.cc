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

bool AreAlike(const fb::StepT& a, const fb::StepT& b) {
  return a.engine == b.engine || (IsOnHost(a) && IsOnHost(b));
}

}  // namespace

MixedExecutable::MixedExecutable(Gpu& gpu, const Program& program,
                                 std::shared_ptr<const GpuPipelines> pipelines,
                                 std::span<std::byte* const> addresses,
                                 std::span<const GpuPlace> places)
    : steps_(program.steps),
      places_(places.begin(), places.end()),
      cpu_(program, addresses),
      gpu_(gpu, program, std::move(pipelines), RangesOf(program, places)) {}

int32_t MixedExecutable::Run(tiletune_pool* pool) {
  submissions_.clear();
  RunProgress progress;
  while (progress.status == 0 && progress.next_step < steps_.size()) {
    const size_t first = progress.next_step;
    size_t end = first;
    while (end < steps_.size() && AreAlike(steps_[end], steps_[first])) ++end;
    if (steps_[first].engine == fb::Engine::Gpu) {
      gpu_.RunSteps(first, end, cpu_.sizes(), false);
      std::ranges::copy(gpu_.submissions(), std::back_inserter(submissions_));
      progress.next_step = end;
    } else {
      progress = RunOnHost(first, end, pool);
    }
  }
  return progress.status;
}

MixedExecutable::StepResult MixedExecutable::RunStep(size_t step, tiletune_pool* pool,
                                                     bool use_timestamps) {
  if (steps_[step].engine == fb::Engine::Gpu)
    return {{0, step + 1}, gpu_.RunSteps(step, step + 1, cpu_.sizes(), use_timestamps)};
  const Stopwatch stopwatch;
  const RunProgress progress = RunOnHost(step, step + 1, pool);
  return {progress, stopwatch.Seconds()};
}

RunProgress MixedExecutable::RunOnHost(size_t first, size_t end, tiletune_pool* pool) {
  if (IsOnHost(steps_[first])) return cpu_.RunSteps(first, end, pool);
  for (size_t step = first; step < end; ++step) Copy(steps_[step]);
  return {0, end};
}

void MixedExecutable::Copy(const fb::StepT& step) {
  const bool is_upload = places_[step.bindings[0].buffer()].buffer != nullptr;
  const fb::Binding& near = step.bindings[is_upload ? 1 : 0];
  const fb::Binding& far = step.bindings[is_upload ? 0 : 1];
  const std::span bytes(cpu_.address(near.buffer()) + near.offset(),
                        static_cast<size_t>(cpu_.sizes().CountOf(step.count, step.spans[0])));
  if (bytes.empty()) return;
  const auto [buffer, start] = places_[far.buffer()];
  is_upload ? buffer->Write(start + far.offset(), bytes)
            : buffer->Read(start + far.offset(), bytes);
}

}  // namespace tiletune
