// Puts a model's program together, and finds room for what its steps bind.
#pragma once

#include <array>
#include <map>

#include "common/hash.h"
#include "common/spill_file.h"
#include "kernels/program/size_writer.h"
#include "proto/model_package.h"
#include "tuner/model/backend/arena.h"

namespace tiletune::model {

struct CompiledModel {
  Program program;
  fb::ModelT model;
  std::shared_ptr<SpillFile> constants;
  // By step, the site of the choice of its kernel.
  std::map<size_t, std::string> sites;

  // It refers to this object's constants.
  PackagedModel Named(std::string name) const {
    return {std::move(name), program, model, constants->Map()};
  }
};

// A buffer of the program, or a block of an arena.
struct Place {
  bool is_in_arena = false;
  bool on_gpu = false;
  uint32_t index = 0;
  // The most that a run uses.
  int64_t bytes = 0;
  int64_t offset = 0;
};

class ProgramWriter {
 public:
  // Of the host's processor. Too large a buffer for it throws JobError.
  explicit ProgramWriter(int pointer_bits) : pointer_bits_(pointer_bits) {}

  Place AddPort(fb::Role role, const Size& bytes, uint32_t alignment);
  Place AddState(const Size& bytes, bool on_gpu);
  // Of a state: what a run reads, and where it writes the next.
  std::pair<Place, Place> AddCarry(int64_t bytes);

  // Equal ones are stored once, as are equal kernels.
  Place AddConstant(std::string_view bytes, bool on_gpu);
  uint32_t AddKernel(const fb::KernelT& kernel);

  // It is alive from the next step to the last that binds it.
  Place AddBlock(const Size& bytes, bool on_gpu);

  void AddStep(const fb::StepT& step, std::vector<Place> bindings, fb::LayerT layer);

  void SetSite(const std::string& site) { out_.sites[here() - 1] = site; }

  SizeWriter& sizes() { return sizes_; }

  // The number of the next step.
  size_t here() const { return bindings_.size(); }
  void SetTarget(size_t jump, size_t target);
  // The steps from `first` up to here are a loop. What it takes from before must outlast each turn.
  void CloseLoop(size_t first);

  // With buffers, kernels, steps, layers and constants.
  CompiledModel Finish();

 private:
  Place AddBuffer(fb::Role role, int64_t bytes, bool on_gpu, uint32_t alignment = 64);
  void BindArena(bool on_gpu);

  const int pointer_bits_;
  CompiledModel out_{.constants = std::make_shared<SpillFile>()};
  SizeWriter sizes_{out_.program};
  std::map<std::pair<Digest, bool>, Place> stored_;
  std::map<Digest, uint32_t> images_;
  // The host's, and the GPU's.
  std::array<std::vector<Lifetime>, 2> blocks_;
  // By step.
  std::vector<std::vector<Place>> bindings_;
};

// Of the arenas: both, or one.
int64_t WorkspaceBytes(const Program& program, std::optional<bool> on_gpu = std::nullopt);

}  // namespace tiletune::model
