#pragma once

#include <deque>
#include <optional>

#include "agent/runtime/mixed_executable.h"
#include "proto/model_package.h"

namespace tiletune {

// A build of a model that is ready to run on this machine.
class LoadedModel {
 public:
  // The package's constants are aligned, and must outlive this. The index is into FindGpus().
  // Throws JobError if it cannot be loaded.
  LoadedModel(PackagedModel package, size_t gpu);
  LoadedModel(const LoadedModel&) = delete;

  const fb::ModelT& description() const { return package_.model; }
  bool uses_gpu() const { return gpu_.has_value(); }

  // For the loops of each run.
  void LimitTime(double seconds) { limit_seconds_ = seconds; }

  // Takes a pointer for each port. Throws InputError if one is at fault, or what it points to.
  void Run(const void* const* inputs, void* const* outputs, tiletune_pool* pool);

 private:
  void PlaceBuffers();
  void PlaceOnGpu();
  void Bind(const std::vector<fb::PortT>& ports, const void* const* addresses);

  const PackagedModel package_;
  std::optional<Gpu> gpu_;
  std::vector<Mapping> scratch_;
  std::deque<GpuBuffer> gpu_buffers_;
  // By buffer.
  std::vector<std::byte*> addresses_;
  std::vector<GpuPlace> places_;
  double limit_seconds_ = 0;
  // One of the two.
  std::optional<Executable> on_cpu_;
  std::optional<MixedExecutable> mixed_;
};

// If a driver turns the best down, the next is tried. `device` is "cpu", "vulkan", "vulkan:N", or
// empty for any. Throws Error, with the reason, if none can be loaded.
std::unique_ptr<LoadedModel> LoadBestBuild(std::vector<PackagedModel> builds,
                                           std::string_view device);

}  // namespace tiletune
