#include "tuner/export/carried_files.h"

#include <map>

#define CARRY(symbol, name, path)                                                          \
  asm(".pushsection .rodata\n.balign 4\n" #symbol "_begin: .incbin \"" path "\"\n" #symbol \
      "_end:\n.popsection");                                                               \
  extern "C" const char symbol##_begin[], symbol##_end[];
#include <carried_files.inc>
#undef CARRY

namespace tiletune {

std::string_view CarriedFile(const std::string& name) {
#define CARRY(symbol, name, path) {name, {symbol##_begin, symbol##_end}},
  static const std::map<std::string, std::string_view> kFiles = {
#include <carried_files.inc>  // NOLINT(readability-duplicate-include)
  };
  return kFiles.at(name);
}

}  // namespace tiletune
