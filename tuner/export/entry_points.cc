#include "tuner/export/entry_points.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.h"
#include "tuner/export/dispatch.h"
#include "tuner/export/processor_tests.h"
#include "tuner/export/program_calls.h"
#include "tuner/export/row_loop.h"

namespace tiletune {
namespace {

// Its names are numbered, as one function has it for each variant.
std::string RequireWorkspace(size_t variant) {
  return fmt::format(R"(  %missing{0} = icmp eq ptr %workspace, null
  br i1 %missing{0}, label %refuse{0}, label %accept{0}
refuse{0}:
  ret i32 1
accept{0}:
)",
                     variant);
}

// One of the C functions, with a body for each variant.
struct Entry {
  std::string type;
  std::string suffix;
  std::string parameters;
  std::vector<std::string> bodies;
  std::string prologue;
};

// Kernels take only pointers, so zero points, which C passes by value, are put on the stack.
struct Prototype {
  std::string parameters;
  std::string prologue;
  std::string arguments;
};

Prototype PrototypeOf(const ExportedFunction& function, const std::string& size) {
  const std::string m = function.takes_m() ? size + " %m, " : "";
  Prototype prototype{m, "", m};
  for (const Operand& input : function.any_kernel().task.workload->Inputs()) {
    prototype.arguments += fmt::format("ptr %{}, ", input.name);
    if (!input.shape.empty()) {
      prototype.parameters += fmt::format("ptr %{}, ", input.name);
      continue;
    }
    prototype.parameters += fmt::format("i8 %{}.value, ", input.name);
    prototype.prologue +=
        fmt::format("  %{0} = alloca i8\n  store i8 %{0}.value, ptr %{0}\n", input.name);
  }
  for (std::string* list : {&prototype.parameters, &prototype.arguments})
    *list += "ptr %out, ptr %workspace, ptr %pool";
  return prototype;
}

std::string Define(const std::string& symbol, const Entry& entry) {
  std::string body = entry.bodies[0];
  if (entry.bodies.size() > 1) {
    std::string cases;
    body = "variant0:\n" + body;
    for (size_t i = 1; i < entry.bodies.size(); ++i) {
      cases += fmt::format("i32 {0}, label %variant{0} ", i);
      body += fmt::format("variant{}:\n{}", i, entry.bodies[i]);
    }
    body = fmt::format(
        "  %chosen = call i32 @chosen.variant()\n  switch i32 %chosen, label %variant0 [{}]\n{}",
        cases, body);
  }
  return fmt::format("define {} @{}{}({}) nounwind {{\n{}}}\n", entry.type, symbol, entry.suffix,
                     entry.parameters, entry.prologue + body);
}

std::vector<uint8_t> PackingImages(const Program& program) {
  std::vector<uint8_t> images;
  for (const fb::StepT& step : program.steps) {
    if (step.setup) std::ranges::copy(program.kernels[step.kernel].image, back_inserter(images));
  }
  return images;
}

// Defines `name`, and where there is a weight to pack, `name.pack`.
std::string DefineVariant(const std::string& name, const ExportedFunction& function,
                          const Variant& variant) {
  const Program& first = variant.kernels[0].program;
  std::string text = PackedWeightBytes(first) > 0 ? DefinePacking(name + ".pack", first) : "";
  if (!function.takes_m()) return text + DefineCall(name, first);
  std::vector<std::string> callees;
  for (const ExportedKernel& kernel : variant.kernels) {
    Require(PackingImages(kernel.program) == PackingImages(first), "kernels pack unlike weights");
    callees.push_back(fmt::format("{}.m{}", name, kernel.task.workload->Rows()));
    text += DefineCall(callees.back(), kernel.program);
  }
  return text + DefineRowLoop(name, variant, function.named_sizes, callees);
}

int64_t MostWorkspace(const Variant& variant) {
  int64_t bytes = 0;
  for (const ExportedKernel& kernel : variant.kernels)
    bytes = std::max(bytes, WorkspaceBytes(kernel.program));
  return bytes;
}

// Every byte is escaped, since a device's label is the user's text.
std::string DefineText(const std::string& name, const std::string& text) {
  std::string escaped;
  for (const unsigned char byte : text) escaped += fmt::format("\\{:02x}", byte);
  return fmt::format("@{} = private constant [{} x i8] c\"{}\\00\"\n", name, text.size() + 1,
                     escaped);
}

}  // namespace

std::string WriteEntryPoints(const ExportedFunction& function) {
  const Program& program = function.any_kernel().program;
  const Isa& least_isa = function.variants.back().device().target.isa;
  const std::string size = fmt::format("i{}", least_isa.pointer_bits);
  const Prototype prototype = PrototypeOf(function, size);
  Entry weight_bytes{size, "_weight_bytes"};
  Entry pack_weight{"void", "_pack_weight", "ptr %weight, ptr %packed"};
  Entry workspace_bytes{size, "_workspace_bytes"};
  Entry variant_name{"ptr", "_variant"};
  Entry call{"i32", "", prototype.parameters};
  call.prologue = prototype.prologue;

  std::string text = fmt::format("{}{}", StepRunner(), ProcessorTestImports());
  for (size_t i = 0; i < function.variants.size(); ++i) {
    const Variant& variant = function.variants[i];
    const std::string name = fmt::format("{}.v{}", function.symbol, i);
    text += DefineVariant(name, function, variant);
    const int64_t workspace = MostWorkspace(variant);
    call.bodies.push_back(
        fmt::format("{3}  %status{0} = {4}call i32 @{1}({2})\n  ret i32 %status{0}\n", i, name,
                    prototype.arguments, workspace > 0 ? RequireWorkspace(i) : "",
                    prototype.prologue.empty() ? "tail " : ""));
    weight_bytes.bodies.push_back(
        fmt::format("  ret {} {}\n", size, PackedWeightBytes(variant.kernels[0].program)));
    pack_weight.bodies.push_back(
        fmt::format("  call void @{}.pack(ptr %weight, ptr %packed)\n  ret void\n", name));
    workspace_bytes.bodies.push_back(fmt::format("  ret {} {}\n", size, workspace));
    variant_name.bodies.push_back(fmt::format("  ret ptr @{}.name\n", name));
    if (function.tells_variant) text += DefineText(name + ".name", variant.name);
  }

  std::vector<Entry> entries = {
      {"i32", "_supported", "", {SupportedBody(least_isa)}}, workspace_bytes, call};
  if (PackedWeightBytes(program) > 0) entries.insert(entries.end(), {weight_bytes, pack_weight});
  if (function.tells_variant) entries.push_back(variant_name);
  if (function.variants.size() > 1) text += DefineChoice(function.variants);
  for (const Entry& entry : entries) text += Define(function.symbol, entry);
  return text + DefineCoreTestFor(text, least_isa.arch);
}

}  // namespace tiletune
