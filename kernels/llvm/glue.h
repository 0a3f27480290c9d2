// Glue is C that was compiled to bitcode with tiletune. Here it becomes an object for one library.
// These throw JobError.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/element.h"
#include "common/fields.h"

namespace tiletune {

struct GlueExport {
  std::string function;
  std::string symbol;
  // If there are any, the symbol takes these, each a pointer or else a number of that type. The
  // function gets an array of the pointers, and of the numbers' addresses.
  std::vector<std::optional<Element>> parameters;
};

// An ELF object for the plainest processor of the triple's architecture. With no bitcode, it is
// empty.
std::string CompileGlue(std::string_view bitcode, const std::string& triple);

// The same, with `table` as its constant kTable. Only what the exports need is kept.
std::string CompileGlue(std::string_view bitcode, const std::string& triple, const Fields& table,
                        std::span<const GlueExport> exports);

}  // namespace tiletune
