#include "kernels/llvm/parameter_types.h"

#include <algorithm>
#include <map>
#include <regex>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

// The first is the one to suggest. Empty for a type that says nothing.
std::vector<Element> ElementsOf(std::string c_type, int pointer_bits) {
  using enum Element;
  static const std::map<std::string, std::vector<Element>> kElements = {
      {"float", {kF32}},
      {"double", {kF64}},
      {"_Float16", {kF16}},
      {"__fp16", {kF16}},
      {"_Bool", {kBool, kU8}},
      {"bool", {kBool, kU8}},
      {"char", {kI8, kU8, kBool}},
      {"signed char", {kI8}},
      {"unsigned char", {kU8, kBool}},
      {"short", {kI16}},
      {"unsigned short", {kU16, kF16}},
      {"int", {kI32}},
      {"unsigned int", {kU32}},
      {"long long", {kI64}},
      {"unsigned long long", {kU64}}};
  if (c_type == "long" || c_type == "unsigned long")
    c_type.replace(c_type.find("long"), 4, pointer_bits == 32 ? "int" : "long long");
  return kElements.contains(c_type) ? kElements.at(c_type) : std::vector<Element>();
}

}  // namespace

std::string StandInType(size_t binding) { return fmt::format("struct __buffer_{}*", binding); }

void CheckParameterTypes(const std::string& warnings, const Source& source, int pointer_bits) {
  constexpr size_t kMaxLineLetters = 500;
  // The last type in quotes has no typedefs. It may point to rows, as `float (*)[8]` does.
  static const std::regex kWarning(
      R"(passing 'struct __buffer_(\d\d?) \*' to parameter .*'(?:const |volatile )*([\w ]+) \(?\*)"
      R"([\w ]*(?:\)[^']*)?'\)? \[)");
  for (const std::string& line : Split(warnings, '\n')) {
    std::smatch match;
    if (line.size() > kMaxLineLetters || !std::regex_search(line, match, kWarning)) continue;
    const size_t index = std::stoul(match[1]);
    const std::vector<Element> fitting = ElementsOf(match[2], pointer_bits);
    if (index >= source.bindings.size() || fitting.empty()) continue;
    const auto& [name, element] = source.bindings[index];
    if (std::ranges::count(fitting, element) > 0) continue;
    throw JobError(
        "{} takes {} as {}, but that is {}; give it dtype = \"{}\", or take it as void* and cast",
        source.entry, name, match.str(2), TraitsOf(element).name, TraitsOf(fitting[0]).name);
  }
}

}  // namespace tiletune
