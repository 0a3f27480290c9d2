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
#include "proto/size_table.h"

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

  // Takes a new address for an input or an output, and allocates nothing.
  void Rebind(size_t buffer, std::byte* address);
  std::byte* address(size_t buffer) const { return addresses_[buffer]; }

  SizeTable& sizes() { return sizes_; }

  // After a run that has ended well, makes its state that of the next.
  void Advance();

  // A loop that goes round over so many seconds from now ends the run with kOutOfTime. 0 is never.
  void SetDeadline(double seconds) {
    limit_seconds_ = seconds;
    since_ = Stopwatch();
  }

  // These return 0, or the first other status that a kernel gives.
  int32_t Setup(tiletune_pool* pool) { return Follow(setup_, 0, setup_.size(), pool).status; }
  int32_t Run(tiletune_pool* pool) { return RunSteps(0, calls_.size(), pool).status; }

  // In a program with no set-up: from `first` on, until the next step is before that or is not
  // before `end`. Those between are all on the host.
  RunProgress RunSteps(size_t first, size_t end, tiletune_pool* pool) {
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
    int count;
    std::vector<uint32_t> symbols;
    // Of those, for the kernel.
    std::vector<int32_t> values;
  };

  // A place in some call's bindings.
  struct Operand {
    void** address;
    uint64_t offset;
  };

  RunProgress Follow(std::span<Call> calls, size_t first, size_t end, tiletune_pool* pool);
  int32_t RunKernel(Call& call, tiletune_pool* pool) const;
  int32_t Move(const Call& call) const;
  int32_t Measure(const Call& call);

  SizeTable sizes_;
  // By kernel.
  std::map<uint32_t, Mapping> images_;
  std::vector<Call> setup_;
  std::vector<Call> calls_;
  // By buffer.
  std::vector<std::byte*> addresses_;
  std::vector<std::vector<Operand>> operands_;
  std::vector<fb::Carry> carries_;
  Stopwatch since_;
  double limit_seconds_ = 0;
};

}  // namespace tiletune
