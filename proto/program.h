#pragma once

#include <string>
#include <string_view>

#include "proto/program_generated.h"
#include "proto/tables/tables.h"

namespace tiletune {

using Program = fb::ProgramT;

inline constexpr std::string_view kGpuArch = "spirv";
inline constexpr std::string_view kAnyArch = "any";

// The most that Vulkan lets a GPU ask of a binding's offset.
inline constexpr int64_t kGpuAlignment = 256;

inline fb::Engine EngineOf(const Program& program, const fb::StepT& step) {
  return program.arch == kGpuArch ? fb::Engine::Gpu : step.engine;
}

inline bool HasKernel(const fb::StepT& step) { return step.engine <= fb::Engine::Gpu; }
inline bool IsJump(const fb::StepT& step) {
  return step.engine == fb::Engine::JumpIf || step.engine == fb::Engine::JumpUnless;
}
inline bool IsOnHost(const fb::StepT& step) {
  return step.engine != fb::Engine::Gpu && step.engine != fb::Engine::Copy;
}
bool HasJumps(const Program& program);
bool HasState(const Program& program);
// Whether it has jumps, symbols or state, which an older runtime knows nothing of.
bool NeedsFormat5(const Program& program);

// The statuses of a run that no kernel gives.
inline constexpr int32_t kOutOfTime = kTtOutOfTime;
// A stream's run was refused, for the reason that the failure gives.
inline constexpr int32_t kRefusedRun = -3;
// Less the symbol's number.
inline constexpr int32_t kOutOfBounds = kTtOutOfBounds;

// The largest pages with which a Linkage can be loaded, and the most memory that it may take.
inline constexpr size_t kLinkagePageBytes = 64 << 10;
inline constexpr uint32_t kMaxLinkedBytes = 1 << 30;

// What any Vulkan device takes along each axis of one dispatch.
inline constexpr uint32_t kMaxWorkgroups = 65535;

// The name of the symbol that the Random operators draw on. It is no dimension of the model's.
inline constexpr const char* kRunCounter = "runs since the reset";

// With the two that every shader has, these fill the push constants that any GPU allows.
inline constexpr size_t kMaxShaderSymbols = 30;

// Whether it has buffers both on a GPU and in the host's memory.
bool IsMixed(const Program& program);

// The bytes that one of the step's bindings covers.
uint64_t SpanOf(const Program& program, const fb::StepT& step, size_t binding);

// Throws InputError if an index, size or offset is out of range.
void Validate(const Program& program);

// What a buffer takes on a GPU.
inline uint64_t InWholeWords(uint64_t bytes) { return (bytes + 3) / 4 * 4; }

// Equal for programs that run the same code on the same buffers.
std::string HashOf(const Program& program);

}  // namespace tiletune
