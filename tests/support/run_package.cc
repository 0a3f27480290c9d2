// Runs a package's one program on zeros, in a process whose Vulkan layers a test can choose.

#include <fmt/core.h>

#include "agent/runtime/tiletune_runtime.h"
#include "common/files.h"

int main(int /*argc*/, char** argv) {
  const std::string package = tiletune::ReadFile(argv[1]);
  tiletune_program* const program = tiletune_open(package.data(), package.size(), nullptr, 0);
  for (const char* input :
       {"data", "weight", "bias", "residual", "scale", "data_zero_point", "out_zero_point"}) {
    const std::string zeros(tiletune_bytes(program, input), 0);
    if (!zeros.empty()) tiletune_write(program, input, zeros.data(), zeros.size());
  }
  const bool failed = program == nullptr || tiletune_run(program) != 0;
  if (failed) fmt::print(stderr, "{}\n", tiletune_error());
  tiletune_close(program);
  return failed ? 1 : 0;
}
