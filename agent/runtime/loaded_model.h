#pragma once

#include "agent/runtime/executable.h"
#include "proto/model_package.h"

namespace tiletune {

// A model that is ready to run on this processor.
class LoadedModel {
 public:
  // The package's constants are aligned, and must outlive this. Throws JobError if it cannot run
  // here.
  explicit LoadedModel(PackagedModel package);

  const fb::ModelT& description() const { return package_.model; }

  // Takes a pointer for each port. Throws InputError if one is at fault, or what it points to.
  void Run(const void* const* inputs, void* const* outputs, tiletune_pool* pool);

 private:
  std::vector<std::byte*> PlaceBuffers();
  void Bind(const std::vector<fb::PortT>& ports, const void* const* addresses);

  const PackagedModel package_;
  std::vector<Mapping> scratch_;
  std::vector<std::byte*> buffers_;
  Executable executable_;
};

}  // namespace tiletune
