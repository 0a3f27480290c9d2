#include "tuner/export/c_header.h"

#include <dlfcn.h>

#include <algorithm>
#include <cctype>
#include <regex>

#include "common/text.h"
#include "tuner/export/carried_files.h"

namespace tiletune {
namespace {

constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl "
    "concept const const_cast consteval constexpr constinit continue decltype default delete do "
    "double dynamic_cast else enum explicit export extern false float for friend goto if inline "
    "int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private "
    "protected char8_t char16_t char32_t co_await co_return co_yield "
    "public register reinterpret_cast requires restrict return short signed sizeof static "
    "static_assert static_cast struct switch template this thread_local throw true try typedef "
    "typeid typename typeof union unsigned using virtual void volatile while xor xor_eq "
    "main NULL std linux unix size_t tiletune_kernel tiletune_parallel_for c m "
    // NAME.h would hide these.
    "assert complex ctype errno features fenv inttypes limits locale math pthread sched setjmp "
    "stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib string strings threads unistd "
    "wchar endian ";

// What stddef.h and stdint.h define, which the header includes.
bool IsInIncludedHeaders(const std::string& name) {
  static const std::regex kNames(
      R"((u?int(_least|_fast)?\d+|u?int(ptr|max)|ptrdiff|wchar|max_align|nullptr)_t|offsetof|)"
      R"((U?INT(_LEAST|_FAST)?\d+|U?INT(PTR|MAX)|SIZE|PTRDIFF|WCHAR|WINT|SIG_ATOMIC)_(MIN|MAX|C|WIDTH))");
  return std::regex_match(name, kNames);
}

// libm leads to libc, so this looks in both.
bool IsInCLibrary(const std::string& name) {
  static void* const kLibrary = dlopen("libm.so.6", RTLD_LAZY);
  return kLibrary != nullptr && dlsym(kLibrary, name.c_str()) != nullptr;
}

// Only our own spellings go into the comments: a device's label is the user's text.
std::string Describe(const ExportedFunction& function, const Variant& variant) {
  const Target& target = variant.device().target;
  std::vector<std::string> sizes;
  for (const ExportedKernel& kernel : variant.kernels)
    sizes.push_back(std::to_string(kernel.task.workload->Rows()));
  return fmt::format(
      "For {} with {}, on up to {}: {}", target.isa.arch, target.isa.name,
      Count(target.threads, "thread"),
      function.takes_m() ? "kernels for m=" + Join(sizes, "/") : variant.kernels[0].config);
}

std::string Declare(const ExportedFunction& function) {
  const Workload& w = function.any_kernel().task.workload;
  const std::string& symbol = function.symbol;
  std::vector<std::string> shapes;
  std::vector<std::string> parameters;
  if (function.takes_m()) parameters.emplace_back("size_t m");
  std::vector<std::string> packed;
  const auto describe = [&](const Operand& operand, std::string_view qualifier) {
    const std::string_view type = TraitsOf(operand.element).c_type;
    if (operand.shape.empty())
      return parameters.push_back(fmt::format("{} {}", type, operand.name));
    std::vector<std::string> extents;
    for (const int64_t extent : operand.shape) extents.push_back(std::to_string(extent));
    if (function.takes_m() && operand.name != kWeight && !operand.is_packed && extents.size() == 2)
      extents[0] = "m";
    shapes.push_back(fmt::format("{}[{}]", operand.name, Join(extents, "][")));
    if (operand.is_packed) packed.push_back(fmt::format("const {}* {}", type, operand.name));
    if (!IsParameter(operand)) return;
    // A user's name for a buffer might be a keyword or a macro where the header is included.
    const bool is_users = w->is_custom();
    parameters.push_back(fmt::format("{}{}* {}{}", qualifier,
                                     operand.name == kWeight && !is_users ? "void" : type,
                                     operand.name, is_users ? "_data" : ""));
  };
  const std::vector<Operand> outputs = w->Outputs();
  for (const Operand& operand : OperandsOf(*w))
    describe(operand,
             std::ranges::count(outputs, operand.name, &Operand::name) > 0 ? "" : "const ");

  std::vector<std::string> lines = {function.spelling, Join(shapes, ", ")};
  if (outputs.front().alignment > 1)
    lines.push_back(fmt::format("Each buffer must be {}-byte aligned.", outputs.front().alignment));
  for (const Variant& variant : function.variants) lines.push_back(Describe(function, variant));
  std::string text =
      fmt::format("/* {} */\nint {}_supported(void);\n", Join(lines, "\n * "), symbol);
  if (function.tells_variant) text += fmt::format("const char* {}_variant(void);\n", symbol);
  if (w->packs_ahead()) {
    text += fmt::format("size_t {}_weight_bytes(void);\n", symbol);
    text += fmt::format("void {}_pack_weight({}, void* packed);\n", symbol, Join(packed, ", "));
  }
  text += fmt::format("size_t {}_workspace_bytes(void);\n", symbol);
  return text + fmt::format("int {}({},\n{}void* workspace, tiletune_pool* pool);\n", symbol,
                            Join(parameters, ", "), std::string(symbol.size() + 5, ' '));
}

}  // namespace

std::string WriteHeader(const Contents& contents) {
  std::vector<std::string> declarations;
  for (const ExportedFunction& function : contents.functions)
    declarations.push_back(Declare(function));
  return fmt::format(R"(/* Generated by tiletune {version}, for {abi}.
 *
 * Call a kernel only where its _supported function returns 1. It returns 0 on success,
 * and 1 if it needs a workspace and was given NULL.
 * Tensors are row-major, and `out` must not overlap the others. A uint16_t is an IEEE half.
 * A kernel that has a _pack_weight function takes that function's result as its weight.
 * A _variant function names the code that was chosen for this process. A packed weight is for
 * that code alone, so do not save one.
 * Packed weights and workspace are 64-byte aligned, and may be NULL where their size is 0.
 * Calls made at the same time need a workspace each. A NULL pool runs on the calling thread. */
#ifndef TILETUNE_LIBRARY_{library}_H
#define TILETUNE_LIBRARY_{library}_H

#include <stddef.h>
#include <stdint.h>

{pool}
#ifdef __cplusplus
extern "C" {{
#endif

{declarations}
#ifdef __cplusplus
}}
#endif

#endif
)",
                     fmt::arg("version", TILETUNE_VERSION), fmt::arg("abi", contents.abi->name),
                     fmt::arg("library", contents.name),
                     fmt::arg("pool", CarriedFile("tiletune_pool.h")),
                     fmt::arg("declarations", Join(declarations, "\n")));
}

std::string WriteDefines(const ExportedKernel& kernel) {
  return fmt::format(
      "/* Generated by tiletune {}: the macros of {},\n * for {}. Include it before the kernel's "
      "source. */\n{}",
      TILETUNE_VERSION, Spell(kernel.task.workload), kernel.task.device.target.isa.name,
      kernel.source.value().Defines());
}

bool IsUsableSymbol(const std::string& name) {
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !name.empty() && name.size() <= 200 &&
         std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
         std::ranges::all_of(name, is_word) && !name.starts_with("tiletune_pool") &&
         !IsInCLibrary(name) && !IsInIncludedHeaders(name) &&
         kReserved.find(" " + name + " ") == std::string_view::npos;
}

}  // namespace tiletune
