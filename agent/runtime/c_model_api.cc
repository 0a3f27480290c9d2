#include <sys/mman.h>

#include <cstring>
#include <optional>

#include "agent/runtime/c_errors.h"
#include "agent/runtime/handle_guard.h"
#include "agent/runtime/model_context.h"
#include "agent/runtime/tensor_list.h"

namespace tiletune {
namespace {

std::vector<tiletune_dimension> DimensionsOf(const Program& program) {
  std::vector<tiletune_dimension> dimensions;
  for (const fb::SymbolT& s : program.symbols)
    dimensions.push_back({s.name.c_str(), s.low, s.high});
  return dimensions;
}

bool HasOpenShapes(const fb::ModelT& model) {
  const auto is_open = [](const fb::PortT& port) { return !port.sizes.empty(); };
  return std::ranges::any_of(model.inputs, is_open) || std::ranges::any_of(model.outputs, is_open);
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
using tiletune::ModelContext;

// NOLINTBEGIN(readability-identifier-naming): C's names.
struct tiletune_context {
  explicit tiletune_context(std::unique_ptr<tiletune::ModelContext> made)
      : context(std::move(made)) {}

  // On the calling thread's turn. Even an action that fails may change the outputs' shapes.
  template <typename Action>
  void Do(const Action& action) {
    const auto turn = guard.Take();
    try {
      action(*context);
    } catch (...) {
      CountBytes();
      throw;
    }
    CountBytes();
  }

  void CountBytes() {
    inputs.CountBytes();
    outputs.CountBytes();
  }

  std::unique_ptr<tiletune::ModelContext> context;
  const tiletune::PackagedModel& package = context->model()->package();
  tiletune::TensorList inputs{package.program, package.model.inputs, context->input_shapes()};
  tiletune::TensorList outputs{package.program, package.model.outputs, context->output_shapes()};
  tiletune::HandleGuard guard{context->model()->uses_gpu()};
};

struct tiletune_model {
  // There is no owner where the caller keeps the package. Only a context shows whether a driver
  // takes a build, so there is one at first even where it cannot be used.
  tiletune_model(std::optional<Mapping> owner, const void* package, size_t bytes, const char* name,
                 const char* device)
      : own(std::in_place,
            tiletune::LoadBestBuild(
                BuildsOf(tiletune::ReadModelPackage({static_cast<const char*>(package), bytes}),
                         name),
                device == nullptr ? "" : device,
                owner ? std::make_shared<Mapping>(std::move(*owner)) : nullptr)) {
    if (tiletune::HasOpenShapes(description())) own.reset();
  }

  const tiletune::fb::ModelT& description() const { return model->description(); }

  // For the functions that take a model, and no context.
  tiletune_context& Own() {
    if (own) return *own;
    throw tiletune::InputError(
        "the model's shapes change from run to run; use tiletune_context_create, and run that");
  }

  std::optional<tiletune_context> own;
  std::shared_ptr<tiletune::LoadedModel> model = own->context->model();
  tiletune::TensorList inputs{model->package().program, description().inputs};
  tiletune::TensorList outputs{model->package().program, description().outputs};
  std::vector<tiletune_dimension> dimensions = tiletune::DimensionsOf(model->package().program);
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
  return model == nullptr ? 0 : model->inputs.size();
}

int tiletune_model_outputs(const tiletune_model* model) {
  return model == nullptr ? 0 : model->outputs.size();
}

const tiletune_tensor* tiletune_model_input(const tiletune_model* model, int index) {
  return model == nullptr ? nullptr : model->inputs.At(index);
}

const tiletune_tensor* tiletune_model_output(const tiletune_model* model, int index) {
  return model == nullptr ? nullptr : model->outputs.At(index);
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

const tiletune_dimension* tiletune_model_dimension(const tiletune_model* model, int input,
                                                   int axis) {
  const tiletune_tensor* const tensor = tiletune_model_input(model, input);
  if (tensor == nullptr || axis < 0 || axis >= tensor->rank) return nullptr;
  const auto symbol =
      tiletune::SymbolOf(model->model->package().program, model->description().inputs[input], axis);
  return symbol ? &model->dimensions[*symbol] : nullptr;
}

int tiletune_model_run(tiletune_model* model, const void* const* inputs, void* const* outputs,
                       tiletune_pool* pool) {
  return Guarded([&] {
    Given(model, "the model").Own().Do([&](ModelContext& c) { c.Run(inputs, outputs, pool); });
  });
}

int tiletune_model_limit_time(tiletune_model* model, double seconds) {
  return Guarded(
      [&] { Given(model, "the model").Own().Do([&](ModelContext& c) { c.LimitTime(seconds); }); });
}

tiletune_context* tiletune_context_create(const tiletune_model* model) {
  tiletune_context* context = nullptr;
  Guarded([&] {
    Given(model, "the model").guard.CheckGpu();
    context = new tiletune_context(std::make_unique<ModelContext>(model->model));
  });
  return context;
}

void tiletune_context_destroy(tiletune_context* context) {
  if (context != nullptr && !context->guard.HasLostItsGpu()) delete context;
}

int tiletune_context_set_shapes(tiletune_context* context, const int64_t* const* shapes) {
  return Guarded(
      [&] { Given(context, "the context").Do([&](ModelContext& c) { c.SetShapes(shapes); }); });
}

const tiletune_tensor* tiletune_context_input(const tiletune_context* context, int index) {
  return context == nullptr ? nullptr : context->inputs.At(index);
}

const tiletune_tensor* tiletune_context_output(const tiletune_context* context, int index) {
  return context == nullptr ? nullptr : context->outputs.At(index);
}

int tiletune_context_run(tiletune_context* context, const void* const* inputs, void* const* outputs,
                         tiletune_pool* pool) {
  return Guarded([&] {
    Given(context, "the context").Do([&](ModelContext& c) { c.Run(inputs, outputs, pool); });
  });
}

int tiletune_context_reset(tiletune_context* context) {
  return tiletune_context_truncate(context, 0);
}

int tiletune_context_truncate(tiletune_context* context, int64_t length) {
  return Guarded(
      [&] { Given(context, "the context").Do([&](ModelContext& c) { c.CutState(length); }); });
}

int tiletune_context_limit_time(tiletune_context* context, double seconds) {
  return Guarded(
      [&] { Given(context, "the context").Do([&](ModelContext& c) { c.LimitTime(seconds); }); });
}
// NOLINTEND(readability-identifier-naming)
