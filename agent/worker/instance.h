#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/runtime/executable.h"
#include "agent/worker/guarded_buffer.h"

namespace tiletune {

// A program with buffers to run on. Inputs are shared, and the rest are its own.
class Instance {
 public:
  using SharedBuffer = std::shared_ptr<const GuardedBuffer>;
  using FindInput = std::function<SharedBuffer(const fb::BufferT&)>;

  Instance(const Program& program, fb::Placement placement, const FindInput& find_input);

  // Runs the set-up steps, after which the constants are read-only.
  void Setup(tiletune_pool* pool);

  // Returns the seconds that each call took on average.
  double Run(tiletune_pool* pool, int64_t calls);

  // So that the next run cannot pass on the work of an earlier one.
  void PoisonOutputs() const;

  // Throws JobError if the program has no such output.
  const GuardedBuffer& Output(const std::string& name) const;

  std::optional<std::string> Locate(const std::byte* address) const;

  // A stray write or a status other than 0, in any run so far.
  std::optional<Failure> FindMisconduct() const;

  double setup_seconds() const { return setup_seconds_; }

  // The time of a call in the fastest run, or 0 before the first.
  double fastest_seconds() const { return fastest_seconds_; }

 private:
  std::vector<fb::BufferT> declared_;
  std::vector<SharedBuffer> buffers_;
  Executable executable_;
  int32_t status_ = 0;
  double setup_seconds_ = 0;
  double fastest_seconds_ = 0;
};

}  // namespace tiletune
