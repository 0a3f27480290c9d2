#include "common/hash.h"
#include "kernels/llvm/compile.h"
#include "kernels/program/build.h"

namespace tiletune {

const std::string& CompilerId() {
  static const std::string kId = Hash(LlvmVersion() + GLSLANG_VERSION +
#include <kernel_sources.inc>
  );
  return kId;
}

}  // namespace tiletune
