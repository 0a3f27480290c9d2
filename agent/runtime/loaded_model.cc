#include "agent/runtime/loaded_model.h"

#include <sys/mman.h>

#include "common/error.h"

namespace tiletune {

LoadedModel::LoadedModel(PackagedModel package)
    : package_(std::move(package)),
      buffers_(PlaceBuffers()),
      executable_(package_.program, buffers_) {
  for (const std::string& feature : package_.program.features) {
    if (HostHas(feature)) continue;
    throw JobError(
        "the model was compiled for {}, and this processor lacks {}; compile it for this one",
        package_.model.device, feature);
  }
}

std::vector<std::byte*> LoadedModel::PlaceBuffers() {
  std::vector<std::byte*> buffers;
  for (const fb::BufferT& buffer : package_.program.buffers) {
    buffers.push_back(nullptr);
    if (buffer.role != fb::Role::Scratch) continue;
    Protect(scratch_.emplace_back(buffer.bytes).pages(), PROT_READ | PROT_WRITE);
    buffers.back() = scratch_.back().pages().data();
  }
  auto* const constants =
      reinterpret_cast<std::byte*>(const_cast<char*>(package_.constants.data()));
  for (const fb::StoredT& stored : package_.model.constants)
    buffers[stored.buffer] = constants + stored.offset;
  return buffers;
}

void LoadedModel::Bind(const std::vector<fb::PortT>& ports, const void* const* addresses) {
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i].buffer < 0) continue;
    if (addresses == nullptr || addresses[i] == nullptr)
      throw InputError("'{}' is NULL", ports[i].name);
    if (reinterpret_cast<uintptr_t>(addresses[i]) % TraitsOf(ElementOf(ports[i])).bytes != 0)
      throw InputError("'{}' is not aligned to its elements", ports[i].name);
    buffers_[ports[i].buffer] = static_cast<std::byte*>(const_cast<void*>(addresses[i]));
  }
}

void LoadedModel::Run(const void* const* inputs, void* const* outputs, tiletune_pool* pool) {
  Bind(package_.model.inputs, inputs);
  Bind(package_.model.outputs, outputs);
  executable_.Rebind(buffers_);
  if (const int32_t status = executable_.Run(pool); status != 0)
    throw InputError("{}", DescribeStatus(package_.model, status));
}

}  // namespace tiletune
