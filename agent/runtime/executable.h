#pragma once

#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "agent/runtime/mapping.h"
#include "agent/runtime/tiletune_pool.h"
#include "common/clock.h"
#include "proto/program.h"

namespace tiletune {

// As a Program spells it.
std::string_view HostArch();

// In LLVM's spelling. False for one that is not known.
bool HostHas(std::string_view name);

using Pool = std::unique_ptr<tiletune_pool, void (*)(tiletune_pool*)>;

// How far a run has got.
struct RunProgress {
  int32_t status = 0;
  size_t next_step = 0;
};

// A program with its code mapped and its buffers bound.
class Executable {
 public:
  // `buffers` has an address for each of the program's that is in the host's memory, and they must
  // outlive this object. Throws InputError for a malformed program, and JobError for one that
  // cannot run here.
  Executable(const Program& program, std::span<std::byte* const> buffers);

  // Takes new addresses for the inputs and outputs, and allocates nothing.
  void Rebind(std::span<std::byte* const> buffers) {
    for (const Operand& operand : operands_)
      *operand.address = buffers[operand.binding.buffer()] + operand.binding.offset();
  }

  // A loop that goes round over so many seconds from now ends the run with kOutOfTime. 0 is never.
  void SetDeadline(double seconds) {
    limit_seconds_ = seconds;
    since_ = Stopwatch();
  }

  // These return 0, or the first other status that a kernel gives.
  int32_t Setup(tiletune_pool* pool) const { return Follow(setup_, 0, setup_.size(), pool).status; }
  int32_t Run(tiletune_pool* pool) const { return RunSteps(0, calls_.size(), pool).status; }

  // In a program with no set-up: from `first` on, until the next step is before that or is not
  // before `end`. Those between are all on the host.
  RunProgress RunSteps(size_t first, size_t end, tiletune_pool* pool) const {
    return Follow(calls_, first, end, pool);
  }

 private:
  struct Call {
    fb::Engine engine;
    tiletune_kernel* kernel;
    std::vector<void*> bindings;
    int32_t items;
    int32_t slots;
    std::vector<uint64_t> spans;
    size_t target;
  };

  // A place in some call's bindings.
  struct Operand {
    void** address;
    fb::Binding binding;
  };

  RunProgress Follow(std::span<const Call> calls, size_t first, size_t end,
                     tiletune_pool* pool) const;
  static int32_t Move(const Call& call);

  // By kernel.
  std::map<uint32_t, Mapping> images_;
  std::vector<Call> setup_;
  std::vector<Call> calls_;
  std::vector<Operand> operands_;
  Stopwatch since_;
  double limit_seconds_ = 0;
};

}  // namespace tiletune
