#include "tuner/model/backend/program_writer.h"

#include <algorithm>

#include "common/arithmetic.h"
#include "common/error.h"
#include "common/text.h"
#include "kernels/gen/plan.h"

namespace tiletune::model {

Place ProgramWriter::AddPort(fb::Role role, const Size& bytes, uint32_t alignment) {
  const Place place = AddBuffer(role, bytes.high(), false, alignment);
  out_.program.buffers.back().count = sizes_.AddCount(bytes);
  return place;
}

Place ProgramWriter::AddState(const Size& bytes, bool on_gpu) {
  return AddBuffer(fb::Role::State, std::max<int64_t>(bytes.high(), 1), on_gpu);
}

std::pair<Place, Place> ProgramWriter::AddCarry(int64_t bytes) {
  const std::pair places{AddState(bytes, false), AddState(bytes, false)};
  out_.program.carries.emplace_back(places.first.index, places.second.index);
  return places;
}

Place ProgramWriter::AddConstant(std::string_view bytes, bool on_gpu) {
  const auto [place, is_new] = stored_.try_emplace({DigestOf(bytes), on_gpu});
  if (!is_new) return place->second;
  place->second = AddBuffer(fb::Role::Constant, std::ssize(bytes), on_gpu);
  SpillFile& constants = *out_.constants;
  constants.Append(std::string(-constants.size() % kConstantAlignment, 0));
  out_.model.constants.push_back({.buffer = place->second.index, .offset = constants.size()});
  constants.Append(bytes);
  return place->second;
}

uint32_t ProgramWriter::AddKernel(const fb::KernelT& kernel) {
  const auto [number, is_new] =
      images_.try_emplace(DigestOf(BytesOf(kernel.image)), images_.size());
  if (is_new) out_.program.kernels.push_back(kernel);
  return number->second;
}

Place ProgramWriter::AddBlock(const Size& bytes, bool on_gpu) {
  std::vector<Lifetime>& blocks = blocks_[on_gpu ? 1 : 0];
  blocks.push_back({std::max<int64_t>(bytes.high(), 1), bindings_.size(), bindings_.size()});
  return {true, on_gpu, static_cast<uint32_t>(blocks.size() - 1), blocks.back().bytes};
}

void ProgramWriter::AddStep(const fb::StepT& step, std::vector<Place> bindings, fb::LayerT layer) {
  fb::StepT& added = out_.program.steps.emplace_back(step);
  added.bindings.clear();
  for (const Place& place : bindings) {
    if (place.is_in_arena) blocks_[place.on_gpu ? 1 : 0][place.index].last = bindings_.size();
    added.bindings.emplace_back(place.index, place.offset);
    if (step.engine != fb::Engine::Cpu) added.spans.push_back(place.bytes);
  }
  // The two ends of a copy may have room for more than it.
  if (!HasKernel(step) && added.spans.size() == 2)
    added.spans.assign(2, std::ranges::min(added.spans));
  bindings_.push_back(std::move(bindings));
  out_.model.layers.push_back(std::move(layer));
}

void ProgramWriter::SetTarget(size_t jump, size_t target) {
  out_.program.steps[jump].target = static_cast<uint32_t>(target);
}

void ProgramWriter::CloseLoop(size_t first) {
  for (const std::vector<Place>& step : std::span(bindings_).subspan(first)) {
    for (const Place& place : step) {
      if (!place.is_in_arena) continue;
      Lifetime& block = blocks_[place.on_gpu ? 1 : 0][place.index];
      if (block.first < first) block.last = here() - 1;
    }
  }
}

CompiledModel ProgramWriter::Finish() {
  for (const bool on_gpu : {false, true}) BindArena(on_gpu);
  return std::move(out_);
}

Place ProgramWriter::AddBuffer(fb::Role role, int64_t bytes, bool on_gpu, uint32_t alignment) {
  const auto index = static_cast<uint32_t>(out_.program.buffers.size());
  if (pointer_bits_ == 32 && bytes > INT32_MAX)
    throw JobError(
        "the model is too large for a 32-bit processor; use a smaller --dim, or a 64-bit device");
  out_.program.buffers.push_back({.name = fmt::format("{}{}", Lowercase(EnumNameRole(role)), index),
                                  .role = role,
                                  .bytes = static_cast<uint64_t>(bytes),
                                  .alignment = alignment,
                                  .on_gpu = on_gpu});
  return {false, on_gpu, index, bytes};
}

void ProgramWriter::BindArena(bool on_gpu) {
  const Arena arena = PlanArena(blocks_[on_gpu ? 1 : 0], on_gpu ? kGpuAlignment : kLineBytes);
  if (arena.bytes == 0) return;
  const Place whole = AddBuffer(fb::Role::Scratch, arena.bytes, on_gpu);
  for (size_t step = 0; step < bindings_.size(); ++step) {
    for (size_t i = 0; i < bindings_[step].size(); ++i) {
      const Place& place = bindings_[step][i];
      if (place.is_in_arena && place.on_gpu == on_gpu)
        out_.program.steps[step].bindings[i] =
            fb::Binding(whole.index, arena.offsets[place.index] + place.offset);
    }
  }
}

int64_t WorkspaceBytes(const Program& program, std::optional<bool> on_gpu) {
  int64_t bytes = 0;
  for (const fb::BufferT& buffer : program.buffers) {
    if (buffer.role == fb::Role::Scratch && buffer.on_gpu == on_gpu.value_or(buffer.on_gpu))
      bytes += static_cast<int64_t>(buffer.bytes);
  }
  return bytes;
}

}  // namespace tiletune::model
