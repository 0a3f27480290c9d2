#include "proto/program.h"

#include <bit>

#include "common/error.h"
#include "common/hash.h"

namespace tiletune {
namespace {

constexpr uint64_t kMaxBufferBytes = uint64_t{1} << (sizeof(size_t) == 8 ? 46 : 31);
constexpr uint32_t kMaxItems = 1 << 30;

void Expect(bool holds, std::string_view otherwise) {
  if (!holds) throw InputError("malformed program: {}", otherwise);
}

}  // namespace

void Validate(const Program& program) {
  for (const fb::BufferT& buffer : program.buffers) {
    Expect(buffer.role <= fb::Role::MAX, "a buffer has an unknown role");
    Expect(buffer.bytes > 0 && buffer.bytes < kMaxBufferBytes, "a buffer is empty or too large");
    Expect(std::has_single_bit(buffer.alignment) && buffer.alignment <= 64,
           "an alignment is not a power of two up to 64");
  }
  for (const fb::KernelT& kernel : program.kernels) Expect(!kernel.image.empty(), "empty kernel");
  for (const fb::StepT& step : program.steps) {
    Expect(step.kernel < program.kernels.size(), "a step names no kernel");
    Expect(step.items > 0 && step.items <= kMaxItems, "a step has no items or too many");
    Expect(step.slots > 0 && step.slots <= step.items, "a step has no slots or too many");
    Expect(step.passes == 1 || (step.passes > 1 && program.arch == kGpuArch),
           "a step has no passes, or several on a CPU");
    for (const fb::Binding& binding : step.bindings) {
      Expect(binding.buffer() < program.buffers.size(), "a binding names no buffer");
      Expect(binding.offset() < program.buffers[binding.buffer()].bytes,
             "a binding lies outside its buffer");
    }
  }
}

std::string HashOf(const Program& program) {
  // Not the hash of the encoding, which would change in the log whenever the schema grew.
  std::string summary = program.arch;
  for (const std::string& feature : program.features) summary += "+" + feature;
  for (const fb::BufferT& buffer : program.buffers) {
    summary += fmt::format(";{},{}", buffer.name, buffer.bytes);
  }
  for (const fb::StepT& step : program.steps) {
    summary += fmt::format(";{},{},{}", step.items, step.slots, step.setup);
    if (step.passes > 1) summary += fmt::format("*{}", step.passes);
    for (const fb::Binding& binding : step.bindings) {
      summary += fmt::format(",{}+{}", binding.buffer(), binding.offset());
    }
    const std::vector<uint8_t>& image = program.kernels.at(step.kernel).image;
    summary.append(image.begin(), image.end());
  }
  return Hash(summary);
}

}  // namespace tiletune
