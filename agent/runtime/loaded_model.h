// A build of a model that is ready to run on this machine: what its contexts share.
#pragma once

#include <deque>
#include <mutex>

#include "agent/runtime/mixed_executable.h"
#include "proto/model_package.h"

namespace tiletune {

// Buffers of a program, in the host's memory and on a GPU.
struct ModelMemory {
  // Finds room for those of the roles that pass. Throws JobError.
  void Allocate(const Program& program, Gpu* gpu, bool (*is_wanted)(fb::Role));

  // By buffer.
  std::vector<std::byte*> addresses;
  std::vector<GpuPlace> places;
  std::map<size_t, Mapping> mappings;
  std::deque<GpuBuffer> gpu_buffers;
};

class LoadedModel {
 public:
  // The package's constants are aligned, and last as long as `owner` does. The index is into
  // FindGpus(). Throws JobError if it cannot be loaded.
  LoadedModel(PackagedModel package, size_t gpu, std::shared_ptr<const Mapping> owner);
  LoadedModel(const LoadedModel&) = delete;

  const PackagedModel& package() const { return package_; }
  const fb::ModelT& description() const { return package_.model; }
  bool uses_gpu() const { return gpu_.has_value(); }

 private:
  friend class ModelContext;

  // A GPU has one queue, so the contexts take turns at it.
  std::unique_lock<std::mutex> TakeGpu() {
    return uses_gpu() ? std::unique_lock(gpu_mutex_) : std::unique_lock<std::mutex>();
  }

  const std::shared_ptr<const Mapping> owner_;
  const PackagedModel package_;
  std::optional<Gpu> gpu_;
  std::mutex gpu_mutex_;
  std::shared_ptr<const GpuPipelines> pipelines_;
  ModelMemory constants_;
};

}  // namespace tiletune
