#include "agent/runtime/model_context.h"

#include "common/cores.h"
#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

std::pair<BuildKind, size_t> ParseDevice(std::string_view device) {
  if (device.empty()) return {BuildKind::kAny, 0};
  if (device == "cpu") return {BuildKind::kCpu, 0};
  const std::vector<std::string> parts = Split(device, ':');
  const int64_t gpu = parts.size() == 1 ? 0 : ParseInteger(parts[1]).value_or(-1);
  if (parts[0] == "vulkan" && parts.size() <= 2 && gpu >= 0) return {BuildKind::kGpu, gpu};
  throw InputError("there is no device '{}'; use cpu, vulkan or vulkan:N, or name none", device);
}

std::vector<Shape> LargestShapes(const std::vector<fb::PortT>& ports) {
  std::vector<Shape> shapes;
  std::ranges::transform(ports, std::back_inserter(shapes), &fb::PortT::shape);
  return shapes;
}

}  // namespace

ModelContext::ModelContext(std::shared_ptr<LoadedModel> model)
    : model_(std::move(model)),
      package_(model_->package()),
      input_shapes_(LargestShapes(package_.model.inputs)),
      proposed_shapes_(input_shapes_),
      output_shapes_(LargestShapes(package_.model.outputs)),
      is_foreseen_(FindForeseen(package_)) {
  const auto turn = model_->TakeGpu();
  Gpu* const gpu = model_->gpu_ ? &*model_->gpu_ : nullptr;
  memory_.emplace(model_->constants_.addresses, model_->constants_.places);
  memory_->Allocate(package_.program, gpu, [](fb::Role role) {
    return role == fb::Role::Scratch || role == fb::Role::State;
  });
  if (gpu != nullptr) {
    mixed_.emplace(*gpu, package_.program, model_->pipelines_, memory_->addresses, memory_->places);
  } else {
    on_cpu_.emplace(package_.program, memory_->addresses);
  }
  ClearState();
}

ModelContext::~ModelContext() {
  const auto turn = model_->TakeGpu();
  mixed_.reset();
  memory_.reset();
}

void ModelContext::SetShapes(const int64_t* const* shapes) {
  for (size_t i = 0; i < input_shapes_.size(); ++i) {
    std::copy_n(shapes != nullptr && shapes[i] != nullptr ? shapes[i] : input_shapes_[i].data(),
                input_shapes_[i].size(), proposed_shapes_[i].begin());
  }
  TakeShapes(package_, proposed_shapes_, host().sizes());
  std::ranges::copy(proposed_shapes_, input_shapes_.begin());
  for (size_t i = 0; const fb::PortT& port : package_.model.outputs) {
    Shape& shape = output_shapes_[i++];
    FindShape(port, host().sizes(), shape);
    for (size_t axis = 0; axis < port.sizes.size(); ++axis) {
      if (!is_foreseen_[port.sizes[axis]]) shape[axis] = port.shape[axis];
    }
  }
}

void ModelContext::Run(const void* const* inputs, void* const* outputs, tiletune_pool* pool) {
  const bool has_sizes = !package_.program.symbols.empty();
  if (has_sizes) {
    host().sizes().CheckState();
    SetShapes(nullptr);
  }
  Bind(package_.model.inputs, input_shapes_, inputs);
  Bind(package_.model.outputs, output_shapes_, outputs);
  const auto turn = model_->TakeGpu();
  if (limit_seconds_ > 0) host().SetDeadline(limit_seconds_);
  if (const int32_t status = mixed_ ? mixed_->Run(pool) : on_cpu_->Run(pool); status != 0) {
    // The next run may start with a longer cache, and would find the rows that this one wrote.
    if (!host().sizes().has_run()) ClearState();
    throw InputError("{}", DescribeStatus(package_, status));
  }
  for (size_t i = 0; has_sizes && i < output_shapes_.size(); ++i)
    FindShape(package_.model.outputs[i], host().sizes(), output_shapes_[i]);
  host().Advance();
}

void ModelContext::CutState(int64_t length) {
  if (length != 0) return host().sizes().CutBack(length);
  const auto turn = model_->TakeGpu();
  host().sizes().Reset();
  ClearState();
}

void ModelContext::LimitTime(double seconds) {
  if (!(seconds > 0)) throw InputError("the time limit is {}; give one above 0", seconds);
  limit_seconds_ = seconds;
}

void ModelContext::ClearState() {
  for (size_t i = 0; i < package_.program.buffers.size(); ++i) {
    const fb::BufferT& buffer = package_.program.buffers[i];
    if (buffer.role != fb::Role::State) continue;
    const auto [on_gpu, offset] = memory_->places[i];
    buffer.on_gpu ? on_gpu->Fill(offset, InWholeWords(buffer.bytes), 0)
                  : memory_->mappings.at(i).Clear();
  }
}

void ModelContext::Bind(const std::vector<fb::PortT>& ports, std::span<const Shape> shapes,
                        const void* const* addresses) {
  // A kernel may read the first element of an empty tensor, and drop it.
  alignas(64) static const std::array<std::byte, 64> kNothing{};
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i].buffer < 0) continue;
    const void* const address = ElementCount(shapes[i]) == 0 ? kNothing.data()
                                : addresses == nullptr       ? nullptr
                                                             : addresses[i];
    if (address == nullptr)
      throw InputError("'{}' is NULL; give an address for each input and output", ports[i].name);
    if (reinterpret_cast<uintptr_t>(address) % TraitsOf(ElementOf(ports[i])).bytes != 0)
      throw InputError("'{}' is not aligned to its elements; use memory from malloc",
                       ports[i].name);
    host().Rebind(ports[i].buffer, static_cast<std::byte*>(const_cast<void*>(address)));
  }
}

std::unique_ptr<ModelContext> LoadBestBuild(std::vector<PackagedModel> builds,
                                            std::string_view device,
                                            const std::shared_ptr<const Mapping>& owner) {
  const auto [kind, gpu] = ParseDevice(device);
  const Host host{.arch = std::string(HostArch()),
                  .has = HostHas,
                  .cores = static_cast<uint32_t>(AllowedCores().size()),
                  .gpu = [index = gpu] { return AbilitiesOf(GpuAt(index)); }};
  builds = RankBuilds(std::move(builds), host, kind);
  for (size_t i = 0;; ++i) {
    try {
      return std::make_unique<ModelContext>(
          std::make_shared<LoadedModel>(std::move(builds[i]), gpu, owner));
    } catch (const JobError&) {
      if (i + 1 == builds.size()) throw;
    }
  }
}

}  // namespace tiletune
