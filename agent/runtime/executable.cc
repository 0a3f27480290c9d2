#include "agent/runtime/executable.h"

#include <sys/mman.h>

#include <cstring>

#include "common/error.h"
#include "common/features.h"

namespace tiletune {
namespace {

Mapping MapImage(std::span<const uint8_t> image) {
  Mapping mapping(image.size());
  char* const code = reinterpret_cast<char*>(mapping.pages().data());
  Protect(mapping.pages(), PROT_READ | PROT_WRITE);
  std::memcpy(code, image.data(), image.size());
  Protect(mapping.pages(), PROT_READ | PROT_EXEC);
  __builtin___clear_cache(code, code + image.size());
  return mapping;
}

}  // namespace

std::string_view HostArch() {
#if defined(__x86_64__)
  return "x86_64";
#elif defined(__aarch64__)
  return "aarch64";
#elif defined(__arm__)
  return "armv7";
#else
#error "tiletune runs on x86-64, aarch64 and ARMv7"
#endif
}

bool HostHas(std::string_view name) {
  std::array<uintptr_t, kFeatureWords> words{};
  ReadFeatureWords(words.data());
  const Feature* const feature = FindFeature(HostArch(), name);
  return feature != nullptr ? feature->IsIn(words) : HostArch() == "aarch64" && name == "neon";
}

Executable::Executable(const Program& program, std::span<std::byte* const> buffers) {
  Validate(program);
  Require(buffers.size() == program.buffers.size(), "a buffer has no address");
  if (program.arch != HostArch() && program.arch != kAnyArch) {
    throw JobError("the program is for {}, but this device is {}; compile it for this one",
                   program.arch, HostArch());
  }
  for (const fb::StepT& step : program.steps) {
    if (!IsOnHost(step)) {
      calls_.emplace_back();
      continue;
    }
    Call call{.engine = step.engine,
              .items = static_cast<int32_t>(step.items),
              .slots = static_cast<int32_t>(step.slots),
              .spans = step.spans,
              .target = step.target};
    if (HasKernel(step)) {
      if (!images_.contains(step.kernel))
        images_.emplace(step.kernel, MapImage(program.kernels[step.kernel].image));
      call.kernel = reinterpret_cast<tiletune_kernel*>(images_.at(step.kernel).pages().data());
    }
    call.bindings.reserve(step.bindings.size());
    for (const fb::Binding& binding : step.bindings) {
      void*& address = call.bindings.emplace_back(buffers[binding.buffer()] + binding.offset());
      if (program.buffers[binding.buffer()].role <= fb::Role::Output)
        operands_.push_back({&address, binding});
    }
    (step.setup ? setup_ : calls_).push_back(std::move(call));
  }
}

RunProgress Executable::Follow(std::span<const Call> calls, size_t first, size_t end,
                               tiletune_pool* pool) const {
  int32_t status = 0;
  size_t next = first;
  while (status == 0 && next >= first && next < end) {
    const Call& call = calls[next++];
    if (call.engine == fb::Engine::Cpu) {
      status = call.items == 1 ? call.kernel(call.bindings.data(), 0, 0)
                               : tiletune_pool_run(pool, call.kernel, call.bindings.data(),
                                                   call.items, call.slots);
    } else if (call.engine == fb::Engine::Move) {
      status = Move(call);
    } else if ((*static_cast<uint8_t*>(call.bindings[0]) != 0) ==
               (call.engine == fb::Engine::JumpIf)) {
      if (call.target < next && limit_seconds_ > 0 && since_.Seconds() > limit_seconds_)
        status = kOutOfTime;
      next = call.target;
    }
  }
  return {status, next};
}

int32_t Executable::Move(const Call& call) {
  uint64_t row = 0;
  if (call.bindings.size() == 3) {
    std::memcpy(&row, call.bindings[2], sizeof row);
    if (row >= call.spans[0] / call.spans[1]) return kNoSuchRow;
  }
  std::memmove(static_cast<char*>(call.bindings[0]) + row * call.spans[1], call.bindings[1],
               call.spans[1]);
  return 0;
}

}  // namespace tiletune
