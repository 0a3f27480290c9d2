// What one thread needs to run a model: an arena, the sizes of its tensors, and its state.
#pragma once

#include "agent/runtime/loaded_model.h"

namespace tiletune {

// A call that throws InputError leaves the state as it was. On a CPU none allocates, unless it
// throws.
class ModelContext {
 public:
  // Throws JobError if there is no room.
  explicit ModelContext(std::shared_ptr<LoadedModel> model);
  ModelContext(const ModelContext&) = delete;
  ~ModelContext();

  const std::shared_ptr<LoadedModel>& model() const { return model_; }

  // At first they are the largest that the model takes. These vectors never move.
  const std::vector<Shape>& input_shapes() const { return input_shapes_; }
  // Those of the last run. After SetShapes, what the next will give, or else the most that it can.
  const std::vector<Shape>& output_shapes() const { return output_shapes_; }

  // One for each input, or null to keep what it has.
  void SetShapes(const int64_t* const* shapes);
  // Takes a pointer for each port.
  void Run(const void* const* inputs, void* const* outputs, tiletune_pool* pool);
  // To this length. 0 resets it.
  void CutState(int64_t length);

  // For the loops of each run.
  void LimitTime(double seconds);

 private:
  Executable& host() { return mixed_ ? mixed_->host() : *on_cpu_; }
  void Bind(const std::vector<fb::PortT>& ports, std::span<const Shape> shapes,
            const void* const* addresses);
  void ClearState();

  const std::shared_ptr<LoadedModel> model_;
  const PackagedModel& package_;
  std::optional<ModelMemory> memory_;
  std::vector<Shape> input_shapes_;
  std::vector<Shape> proposed_shapes_;
  std::vector<Shape> output_shapes_;
  std::vector<bool> is_foreseen_;
  double limit_seconds_ = 0;
  // One of the two.
  std::optional<Executable> on_cpu_;
  std::optional<MixedExecutable> mixed_;
};

// A context of the best build. If a driver turns that down, the next is tried. `device` is "cpu",
// "vulkan", "vulkan:N", or empty for any. Throws Error, with the reason, if none can be loaded.
std::unique_ptr<ModelContext> LoadBestBuild(std::vector<PackagedModel> builds,
                                            std::string_view device,
                                            const std::shared_ptr<const Mapping>& owner);

}  // namespace tiletune
