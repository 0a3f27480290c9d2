#pragma once

#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "agent/runtime/mapping.h"
#include "agent/runtime/tiletune_pool.h"
#include "proto/program.h"

namespace tiletune {

// As a Program spells it.
std::string_view HostArch();

// In LLVM's spelling. False for one that is not known.
bool HostHas(std::string_view name);

using Pool = std::unique_ptr<tiletune_pool, void (*)(tiletune_pool*)>;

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

  // These return 0, or the first other status that a kernel gives.
  int32_t Setup(tiletune_pool* pool) const { return RunAll(setup_, pool); }
  int32_t Run(tiletune_pool* pool) const { return RunAll(calls_, pool); }
  // In a program with no set-up, the steps from `first` up to `end`, which are all for the CPU.
  int32_t RunSteps(size_t first, size_t end, tiletune_pool* pool) const {
    return RunAll(std::span(calls_).subspan(first, end - first), pool);
  }

 private:
  struct Call {
    tiletune_kernel* kernel;
    std::vector<void*> bindings;
    int32_t items;
    int32_t slots;
  };

  // A place in some call's bindings.
  struct Operand {
    void** address;
    fb::Binding binding;
  };

  static int32_t RunAll(std::span<const Call> calls, tiletune_pool* pool) {
    for (const Call& call : calls) {
      const int32_t status =
          call.items == 1
              ? call.kernel(call.bindings.data(), 0, 0)
              : tiletune_pool_run(pool, call.kernel, call.bindings.data(), call.items, call.slots);
      if (status != 0) return status;
    }
    return 0;
  }

  // By kernel.
  std::map<uint32_t, Mapping> images_;
  std::vector<Call> setup_;
  std::vector<Call> calls_;
  std::vector<Operand> operands_;
};

}  // namespace tiletune
