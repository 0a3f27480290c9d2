#include <sys/mman.h>

#include <cstring>
#include <optional>

#include "agent/runtime/c_errors.h"
#include "agent/runtime/handle_guard.h"
#include "agent/runtime/loaded_model.h"
#include "agent/runtime/tiletune_runtime.h"

namespace tiletune {
namespace {

std::vector<tiletune_tensor> Describe(const std::vector<fb::PortT>& ports) {
  std::vector<tiletune_tensor> tensors;
  for (const fb::PortT& port : ports) {
    tensors.push_back({port.name.c_str(), TraitsOf(ElementOf(port)).name.data(),
                       static_cast<int>(port.shape.size()), port.shape.data(), BytesIn(port),
                       port.description.c_str()});
  }
  return tensors;
}

const tiletune_tensor* At(const std::vector<tiletune_tensor>& tensors, int index) {
  return index >= 0 && index < std::ssize(tensors) ? &tensors[index] : nullptr;
}

Mapping CopyOf(const void* bytes, size_t size) {
  Mapping copy(std::max<size_t>(size, 1));
  Protect(copy.pages(), PROT_READ | PROT_WRITE);
  std::memcpy(copy.pages().data(), bytes, size);
  return copy;
}

}  // namespace
}  // namespace tiletune

using tiletune::Given;
using tiletune::Guarded;
using tiletune::Mapping;

// NOLINTBEGIN(readability-identifier-naming): C's names.
struct tiletune_model {
  tiletune_model(std::optional<Mapping> owner, const void* package, size_t bytes, const char* name,
                 const char* device)
      : memory(std::move(owner)),
        model(tiletune::LoadBestBuild(
            BuildsOf(tiletune::ReadModelPackage({static_cast<const char*>(package), bytes}), name),
            device == nullptr ? "" : device)) {}

  const tiletune::fb::ModelT& description() const { return model->description(); }

  // Empty where the caller keeps the package.
  std::optional<Mapping> memory;
  std::unique_ptr<tiletune::LoadedModel> model;
  std::vector<tiletune_tensor> inputs = tiletune::Describe(description().inputs);
  std::vector<tiletune_tensor> outputs = tiletune::Describe(description().outputs);
  tiletune::HandleGuard guard{model->uses_gpu()};
};

tiletune_model* tiletune_model_open_on(const char* path, const char* name, const char* device) {
  tiletune_model* model = nullptr;
  Guarded([&] {
    Mapping file = Mapping::OfFile(&Given(path, "the path"));
    const std::span<std::byte> bytes = file.pages();
    model = new tiletune_model(std::move(file), bytes.data(), bytes.size(), name, device);
  });
  return model;
}

tiletune_model* tiletune_model_open_memory_on(const void* package, size_t bytes, const char* name,
                                              const char* device) {
  tiletune_model* model = nullptr;
  Guarded([&] {
    const void* start = &Given(static_cast<const char*>(package), "the package");
    std::optional<Mapping> copy;
    if (reinterpret_cast<uintptr_t>(start) % tiletune::kConstantAlignment != 0)
      start = copy.emplace(tiletune::CopyOf(package, bytes)).pages().data();
    model = new tiletune_model(std::move(copy), start, bytes, name, device);
  });
  return model;
}

tiletune_model* tiletune_model_open(const char* path, const char* name) {
  return tiletune_model_open_on(path, name, nullptr);
}

tiletune_model* tiletune_model_open_memory(const void* package, size_t bytes, const char* name) {
  return tiletune_model_open_memory_on(package, bytes, name, nullptr);
}

void tiletune_model_close(tiletune_model* model) {
  if (model != nullptr && !model->guard.HasLostItsGpu()) delete model;
}

int tiletune_model_inputs(const tiletune_model* model) {
  return model == nullptr ? 0 : static_cast<int>(model->inputs.size());
}

int tiletune_model_outputs(const tiletune_model* model) {
  return model == nullptr ? 0 : static_cast<int>(model->outputs.size());
}

const tiletune_tensor* tiletune_model_input(const tiletune_model* model, int index) {
  return model == nullptr ? nullptr : tiletune::At(model->inputs, index);
}

const tiletune_tensor* tiletune_model_output(const tiletune_model* model, int index) {
  return model == nullptr ? nullptr : tiletune::At(model->outputs, index);
}

int tiletune_model_threads(const tiletune_model* model) {
  return model == nullptr ? 0 : static_cast<int>(model->description().threads);
}

const char* tiletune_model_device(const tiletune_model* model) {
  return model == nullptr ? nullptr : model->description().device.c_str();
}

const char* tiletune_model_description(const tiletune_model* model) {
  return model == nullptr ? nullptr : model->description().description.c_str();
}

int tiletune_model_run(tiletune_model* model, const void* const* inputs, void* const* outputs,
                       tiletune_pool* pool) {
  return Guarded([&] {
    const auto turn = Given(model, "the model").guard.Take();
    model->model->Run(inputs, outputs, pool);
  });
}
int tiletune_model_limit_time(tiletune_model* model, double seconds) {
  return Guarded([&] {
    const auto turn = Given(model, "the model").guard.Take();
    if (!(seconds > 0))
      throw tiletune::InputError("the time limit is {}; give one above 0", seconds);
    model->model->LimitTime(seconds);
  });
}

// NOLINTEND(readability-identifier-naming)
