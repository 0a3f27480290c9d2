#include "agent/runtime/executable.h"

#include <sys/mman.h>

#include <cstring>

#include "common/error.h"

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

Executable::Executable(const Program& program, std::span<std::byte* const> buffers) {
  Validate(program);
  Require(buffers.size() == program.buffers.size(), "a buffer has no address");
  if (program.arch != HostArch()) {
    throw JobError("the program is for {}, but this device is {}", program.arch, HostArch());
  }
  for (const fb::KernelT& kernel : program.kernels) images_.push_back(MapImage(kernel.image));
  for (const fb::StepT& step : program.steps) {
    Call call{.kernel = reinterpret_cast<tiletune_kernel*>(images_[step.kernel].pages().data()),
              .items = static_cast<int32_t>(step.items),
              .slots = static_cast<int32_t>(step.slots)};
    for (const fb::Binding& binding : step.bindings) {
      call.bindings.push_back(buffers[binding.buffer()] + binding.offset());
    }
    (step.setup ? setup_ : calls_).push_back(std::move(call));
  }
}

}  // namespace tiletune
