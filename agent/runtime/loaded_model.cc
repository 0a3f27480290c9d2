#include "agent/runtime/loaded_model.h"

#include <sys/mman.h>

#include "common/arithmetic.h"
#include "common/cores.h"
#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

constexpr uint64_t kMaxSharedBytes = 4 << 20;

std::pair<BuildKind, size_t> ParseDevice(std::string_view device) {
  if (device.empty()) return {BuildKind::kAny, 0};
  if (device == "cpu") return {BuildKind::kCpu, 0};
  const std::vector<std::string> parts = Split(device, ':');
  const int64_t gpu = parts.size() == 1 ? 0 : ParseInteger(parts[1]).value_or(-1);
  if (parts[0] == "vulkan" && parts.size() <= 2 && gpu >= 0) return {BuildKind::kGpu, gpu};
  throw InputError("there is no device '{}'; use cpu, vulkan, vulkan:N or NULL", device);
}

}  // namespace

LoadedModel::LoadedModel(PackagedModel package, size_t gpu) : package_(std::move(package)) {
  const Program& program = package_.program;
  if (IsMixed(program)) gpu_.emplace(gpu);
  PlaceBuffers();
  if (gpu_) {
    mixed_.emplace(*gpu_, program, std::make_shared<GpuPipelines>(CompilePipelines(*gpu_, program)),
                   addresses_, places_);
  } else {
    on_cpu_.emplace(program, addresses_);
  }
}

void LoadedModel::PlaceBuffers() {
  for (const fb::BufferT& buffer : package_.program.buffers) {
    addresses_.push_back(nullptr);
    if (!buffer.on_gpu && buffer.role == fb::Role::Scratch) {
      Protect(scratch_.emplace_back(buffer.bytes).pages(), PROT_READ | PROT_WRITE);
      addresses_.back() = scratch_.back().pages().data();
    }
  }
  places_.resize(addresses_.size());
  if (gpu_) PlaceOnGpu();
  for (const fb::StoredT& stored : package_.model.constants) {
    const std::span bytes = std::as_bytes(std::span(package_.BytesOf(stored)));
    if (const auto [buffer, offset] = places_[stored.buffer]; buffer != nullptr) {
      buffer->Write(offset, bytes);
    } else {
      addresses_[stored.buffer] = const_cast<std::byte*>(bytes.data());
    }
  }
  for (GpuBuffer& buffer : gpu_buffers_) buffer.DropStaging();
}

// A driver may allow few allocations, so constants share theirs.
void LoadedModel::PlaceOnGpu() {
  std::vector<size_t> sharing;
  uint64_t bytes = 0;
  const auto allocate = [&] {
    if (bytes > 0) gpu_buffers_.emplace_back(*gpu_, std::exchange(bytes, 0));
    for (const size_t i : std::exchange(sharing, {})) places_[i].buffer = &gpu_buffers_.back();
  };
  for (size_t i = 0; i < places_.size(); ++i) {
    const fb::BufferT& buffer = package_.program.buffers[i];
    if (!buffer.on_gpu) continue;
    if (buffer.role != fb::Role::Constant || bytes + buffer.bytes > kMaxSharedBytes) allocate();
    sharing.push_back(i);
    places_[i].offset = bytes;
    bytes += RoundUp(static_cast<int64_t>(buffer.bytes), kGpuAlignment);
  }
  allocate();
}

void LoadedModel::Bind(const std::vector<fb::PortT>& ports, const void* const* addresses) {
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i].buffer < 0) continue;
    if (addresses == nullptr || addresses[i] == nullptr)
      throw InputError("'{}' is NULL; give an address for each input and output", ports[i].name);
    if (reinterpret_cast<uintptr_t>(addresses[i]) % TraitsOf(ElementOf(ports[i])).bytes != 0)
      throw InputError("'{}' is not aligned to its elements; use memory from malloc",
                       ports[i].name);
    addresses_[ports[i].buffer] = static_cast<std::byte*>(const_cast<void*>(addresses[i]));
  }
}

void LoadedModel::Run(const void* const* inputs, void* const* outputs, tiletune_pool* pool) {
  Bind(package_.model.inputs, inputs);
  Bind(package_.model.outputs, outputs);
  const auto run = [&](auto& executable) {
    executable.Rebind(addresses_);
    if (limit_seconds_ > 0) executable.SetDeadline(limit_seconds_);
    return executable.Run(pool);
  };
  if (const int32_t status = mixed_ ? run(*mixed_) : run(*on_cpu_); status != 0)
    throw InputError("{}", DescribeStatus(package_.model, status));
}

std::unique_ptr<LoadedModel> LoadBestBuild(std::vector<PackagedModel> builds,
                                           std::string_view device) {
  const auto [kind, gpu] = ParseDevice(device);
  const Host host{.arch = std::string(HostArch()),
                  .has = HostHas,
                  .cores = static_cast<uint32_t>(AllowedCores().size()),
                  .gpu = [index = gpu] { return AbilitiesOf(GpuAt(index)); }};
  builds = RankBuilds(std::move(builds), host, kind);
  for (size_t i = 0;; ++i) {
    try {
      return std::make_unique<LoadedModel>(std::move(builds[i]), gpu);
    } catch (const JobError&) {
      if (i + 1 == builds.size()) throw;
    }
  }
}

}  // namespace tiletune
