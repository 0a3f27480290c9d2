#include "agent/runtime/executable.h"

#include <sys/mman.h>

#include <cstring>

#include "agent/runtime/driver/open.h"

namespace tiletune {
namespace {

const Program& Validated(const Program& program) {
  Validate(program);
  return program;
}

}  // namespace

std::string_view HostArch() { return TtThisArch(); }

void CheckRunsOnHost(const Program& program) {
  if (program.arch == HostArch() || program.arch == kAnyArch || program.arch == kGpuArch) return;
  throw JobError("the program is for {}, but this device is {}; compile it for this one",
                 program.arch, HostArch());
}

const void* RunnableTables::MapImage(Image image) {
  const std::span pages = images_.emplace_back(image.size()).pages();
  char* const code = reinterpret_cast<char*>(pages.data());
  Protect(pages, PROT_READ | PROT_WRITE);
  std::memcpy(code, image.data(), image.size());
  Protect(pages, PROT_READ | PROT_EXEC);
  __builtin___clear_cache(code, code + image.size());
  return code;
}

Executable::Executable(const Program& program, std::span<std::byte* const> buffers)
    : sizes_(Validated(program)) {
  Require(buffers.size() == program.buffers.size(), "a buffer has no address");
  CheckRunsOnHost(program);
  OrThrow(TtMakeRunner(&runner_, tables_.Add<TtProgram>(TtProgramOf(program)), sizes_.get()));
  for (TtWord i = 0; std::byte* const address : buffers) TtBind(&runner_, i++, address);
}

}  // namespace tiletune
