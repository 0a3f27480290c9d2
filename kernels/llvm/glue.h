// Glue is C that was compiled to bitcode with tiletune. Here it becomes an object for one library.
// These throw JobError.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "common/element.h"

namespace tiletune {

// One pointer-sized field of a C struct: a number, or the address of a string, of a kernel's image
// or of more fields.
struct Field;
using Fields = std::vector<Field>;
using Image = std::span<const uint8_t>;
struct Field : std::variant<int64_t, std::string, Image, Fields> {
  using variant::variant;
};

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
