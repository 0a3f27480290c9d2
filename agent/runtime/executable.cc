#include "agent/runtime/executable.h"

#include <sys/mman.h>

#include <cstring>

#include "common/error.h"
#include "common/features.h"

namespace tiletune {
namespace {

const Program& Validated(const Program& program) {
  Validate(program);
  return program;
}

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

Executable::Executable(const Program& program, std::span<std::byte* const> buffers)
    : sizes_(Validated(program)),
      addresses_(buffers.begin(), buffers.end()),
      operands_(buffers.size()),
      carries_(program.carries) {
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
              .target = step.target,
              .count = step.count,
              .symbols = step.symbols,
              .values = std::vector<int32_t>(step.symbols.size())};
    if (HasKernel(step)) {
      if (!images_.contains(step.kernel))
        images_.emplace(step.kernel, MapImage(program.kernels[step.kernel].image));
      call.kernel = reinterpret_cast<tiletune_kernel*>(images_.at(step.kernel).pages().data());
    }
    call.bindings.reserve(step.bindings.size() + 1);
    for (const fb::Binding& binding : step.bindings) {
      void*& address = call.bindings.emplace_back(buffers[binding.buffer()] + binding.offset());
      operands_[binding.buffer()].push_back({&address, binding.offset()});
    }
    if (!call.values.empty()) call.bindings.push_back(call.values.data());
    (step.setup ? setup_ : calls_).push_back(std::move(call));
  }
}

void Executable::Rebind(size_t buffer, std::byte* address) {
  if (std::exchange(addresses_[buffer], address) == address) return;
  for (const Operand& operand : operands_[buffer]) *operand.address = address + operand.offset;
}

void Executable::Advance() {
  for (const fb::Carry& carry : carries_) {
    std::byte* const spent = addresses_[carry.read()];
    Rebind(carry.read(), addresses_[carry.written()]);
    Rebind(carry.written(), spent);
  }
  sizes_.Advance();
}

RunProgress Executable::Follow(std::span<Call> calls, size_t first, size_t end,
                               tiletune_pool* pool) {
  int32_t status = 0;
  size_t next = first;
  while (status == 0 && next >= first && next < end) {
    Call& call = calls[next++];
    if (call.engine == fb::Engine::Cpu) {
      status = RunKernel(call, pool);
    } else if (call.engine == fb::Engine::Measure) {
      status = Measure(call);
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

int32_t Executable::RunKernel(Call& call, tiletune_pool* pool) const {
  const auto items = static_cast<int32_t>(sizes_.CountOf(call.count, call.items));
  if (items == 0) return 0;
  for (size_t i = 0; i < call.symbols.size(); ++i)
    call.values[i] = static_cast<int32_t>(sizes_.symbols()[call.symbols[i]]);
  if (items == 1) return call.kernel(call.bindings.data(), 0, 0);
  return tiletune_pool_run(pool, call.kernel, call.bindings.data(), items,
                           std::min(call.slots, items));
}

int32_t Executable::Move(const Call& call) const {
  const uint64_t bytes = sizes_.CountOf(call.count, call.spans[1]);
  uint64_t row = 0;
  if (bytes == 0) return 0;
  if (call.bindings.size() == 3) {
    std::memcpy(&row, call.bindings[2], sizeof row);
    if (row >= call.spans[0] / bytes) return kNoSuchRow;
  }
  std::memmove(static_cast<char*>(call.bindings[0]) + row * bytes, call.bindings[1], bytes);
  return 0;
}

int32_t Executable::Measure(const Call& call) {
  int64_t value = 0;
  std::memcpy(&value, call.bindings[0], sizeof value);
  return sizes_.Set(call.target, value) ? 0 : kOutOfBounds - static_cast<int32_t>(call.target);
}

}  // namespace tiletune
