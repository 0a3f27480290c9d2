#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/worker/backend.h"

namespace tiletune {

// A program with buffers to run on. Inputs and outputs may be shared, and the rest are its own.
class Instance {
 public:
  using FindOperand = std::function<SharedBuffer(const fb::BufferT&)>;

  Instance(Backend& backend, const Program& program, fb::Placement placement,
           const FindOperand& find_operand);

  // Runs the set-up steps, after which the constants are read-only.
  void Setup();

  // Returns the seconds that each call took on average. With buffers to evict or to restore
  // before each, it makes a few calls at most, since that takes far longer than a short call.
  double Run(int64_t calls, std::span<const std::string> cold_buffers = {});

  double RunStep(size_t& step) { return loaded_->RunStep(step); }
  std::vector<double> submissions() const { return loaded_->submissions(); }

  // A call whose time means nothing.
  void Rehearse();

  // So that the next run cannot pass on the work of an earlier one.
  void PoisonOutputs() const;

  // Sets every byte of the outputs and the scratch buffers.
  void Fill(std::byte fill) const;

  bool has_outputs() const;

  // Makes the state zeros.
  void ClearState() const;
  const std::vector<fb::BufferT>& declared() const { return declared_; }
  WatchedBuffer& buffer(size_t index) const { return *buffers_[index]; }
  LoadedProgram& loaded() const { return *loaded_; }

  // Throws JobError if the program has no such output.
  std::span<const std::byte> Output(const std::string& name) const;

  std::optional<std::string> Locate(const std::byte* address) const;

  // A stray write or a status other than 0, in any run so far.
  std::optional<Failure> FindMisconduct() const;

  int32_t status() const { return loaded_->status(); }

  double setup_seconds() const { return setup_seconds_; }

  // The time of a call in the fastest run, or 0 before the first.
  double fastest_seconds() const { return fastest_seconds_; }

 private:
  void RestoreOutputs() const;

  std::vector<fb::BufferT> declared_;
  std::vector<SharedBuffer> buffers_;
  std::unique_ptr<LoadedProgram> loaded_;
  double setup_seconds_ = 0;
  double fastest_seconds_ = 0;
};

}  // namespace tiletune
