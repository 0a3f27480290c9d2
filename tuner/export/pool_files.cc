#include "tuner/export/pool_files.h"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define EMBED(name, path)                                                   \
  asm(".pushsection .rodata\n" #name "_begin: .incbin \"" path "\"\n" #name \
      "_end:\n"                                                             \
      ".popsection");                                                       \
  extern "C" const char name##_begin[], name##_end[];
// NOLINTEND(bugprone-macro-parentheses)

EMBED(pool_header, POOL_SOURCE ".h")
EMBED(pool_source, POOL_SOURCE ".c")
EMBED(pool_object, POOL_OBJECT)

namespace tiletune {

std::string_view PoolHeader() { return {pool_header_begin, pool_header_end}; }
std::string_view PoolSource() { return {pool_source_begin, pool_source_end}; }

std::optional<std::string_view> PoolObject(const Abi& abi) {
  if (abi.arch != POOL_ARCH || abi.is_android()) return std::nullopt;
  return std::string_view(pool_object_begin, pool_object_end);
}

}  // namespace tiletune
