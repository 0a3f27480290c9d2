#include "agent/runtime/loaded_model.h"

#include <sys/mman.h>

#include "common/arithmetic.h"

namespace tiletune {

// A driver may allow few allocations, so constants share theirs. Those on the host stay where the
// package has them.
void ModelMemory::Allocate(const Program& program, Gpu* gpu, bool (*is_wanted)(fb::Role)) {
  constexpr uint64_t kMaxSharedBytes = 4 << 20;
  addresses.resize(program.buffers.size());
  places.resize(program.buffers.size());
  std::vector<size_t> sharing;
  uint64_t bytes = 0;
  const auto allocate = [&] {
    if (bytes > 0) gpu_buffers.emplace_back(*gpu, std::exchange(bytes, 0));
    for (const size_t i : std::exchange(sharing, {})) places[i].buffer = &gpu_buffers.back();
  };
  for (size_t i = 0; i < program.buffers.size(); ++i) {
    const fb::BufferT& buffer = program.buffers[i];
    if (!is_wanted(buffer.role)) continue;
    if (buffer.on_gpu) {
      if (buffer.role != fb::Role::Constant || bytes + buffer.bytes > kMaxSharedBytes) allocate();
      sharing.push_back(i);
      places[i].offset = bytes;
      bytes += RoundUp(static_cast<int64_t>(buffer.bytes), kGpuAlignment);
    } else if (buffer.role != fb::Role::Constant) {
      const std::span pages = mappings.emplace(i, Mapping(buffer.bytes)).first->second.pages();
      Protect(pages, PROT_READ | PROT_WRITE);
      addresses[i] = pages.data();
    }
  }
  allocate();
}

LoadedModel::LoadedModel(PackagedModel package, size_t gpu, std::shared_ptr<const Mapping> owner)
    : owner_(std::move(owner)), package_(std::move(package)) {
  const Program& program = package_.program;
  if (IsMixed(program))
    pipelines_ = std::make_shared<GpuPipelines>(CompilePipelines(gpu_.emplace(gpu), program));
  constants_.Allocate(program, gpu_ ? &*gpu_ : nullptr,
                      [](fb::Role role) { return role == fb::Role::Constant; });
  for (const fb::StoredT& stored : package_.model.constants) {
    const std::span bytes = std::as_bytes(std::span(package_.BytesOf(stored)));
    if (const auto [buffer, offset] = constants_.places[stored.buffer]; buffer != nullptr) {
      buffer->Write(offset, bytes);
    } else {
      constants_.addresses[stored.buffer] = const_cast<std::byte*>(bytes.data());
    }
  }
  for (GpuBuffer& buffer : constants_.gpu_buffers) buffer.DropStaging();
}

}  // namespace tiletune
