#include "tuner/export/function_object.h"

#include <algorithm>

#include "common/arithmetic.h"
#include "common/arm_cores.h"
#include "common/error.h"
#include "common/features.h"
#include "kernels/llvm/clang.h"
#include "kernels/llvm/glue.h"
#include "proto/table_writer.h"
#include "tuner/export/carried_files.h"
#include "tuner/fleet/device.h"

namespace tiletune {
namespace {

// As in function.c.
constexpr size_t kMaxBindings = 16;

struct Place {
  int64_t argument = 0;
  int64_t offset = 0;
  int64_t row_bytes = 0;
};

// By buffer.
using Places = std::map<std::string, Place>;

int64_t BufferBytes(const ExportedKernel& kernel, const std::string& name) {
  const std::vector<fb::BufferT>& buffers = kernel.program.buffers;
  const auto buffer = std::ranges::find(buffers, name, &fb::BufferT::name);
  return buffer == buffers.end() ? 0 : static_cast<int64_t>(buffer->bytes);
}

// For a user's C, which is an object of its own.
std::string EntryOf(const ExportedFunction& function, const Variant& variant) {
  return fmt::format("{}.kernel{}", function.symbol, &variant - function.variants.data());
}

// Of its set-up steps, or of the others.
Fields ProgramFields(const Program& program, Interval rows, bool setup, const Places& places,
                     const std::string& entry = "") {
  Fields steps;
  for (const fb::StepT& step : program.steps) {
    if (step.setup != setup) continue;
    Require(step.bindings.size() < kMaxBindings, "a kernel has too many bindings to export");
    Fields bindings;
    for (const fb::Binding& binding : step.bindings) {
      const auto [argument, offset, row_bytes] = places.at(program.buffers[binding.buffer()].name);
      Append(bindings, {argument, offset + static_cast<int64_t>(binding.offset()), row_bytes});
    }
    const fb::KernelT& kernel = program.kernels[step.kernel];
    Append(steps, {kernel.linkage ? Field(External{entry}) : Field(Image(kernel.image)), step.items,
                   step.slots, std::ssize(step.symbols), std::ssize(step.bindings), bindings});
  }
  return {rows.begin, rows.end - 1, std::ranges::count(program.steps, setup, &fb::StepT::setup),
          steps};
}

// Raises `workspace_bytes` to what the kernel needs.
Places PlacesOf(const Program& program, const Variant& variant, int64_t& workspace_bytes) {
  const bool takes_m = variant.kernels.size() > 1;
  const std::vector<Operand> inputs = variant.kernels.front().task.workload->Inputs();
  Places places;
  int64_t argument = takes_m ? 1 : 0;
  int64_t offset = 0;
  // The operands come first. The first two kernels are for one row and for two.
  for (const fb::BufferT& buffer : program.buffers) {
    if (buffer.restored_from >= 0) continue;
    if (buffer.role == fb::Role::Scratch) {
      places[buffer.name] = {argument, offset};
      offset += RoundUp(static_cast<int64_t>(buffer.bytes), kLineBytes);
    } else if (buffer.role == fb::Role::Constant) {
      Require(buffer.name == kPackedWeight, "a constant has no place in the C interface");
      places[buffer.name] = places.at(kWeight);
    } else if (buffer.role == fb::Role::Output ||
               IsParameter(*std::ranges::find(inputs, buffer.name, &Operand::name))) {
      places[buffer.name] = {argument++, 0,
                             takes_m ? BufferBytes(variant.kernels[1], buffer.name) -
                                           BufferBytes(variant.kernels[0], buffer.name)
                                     : 0};
    }
  }
  workspace_bytes = std::max(workspace_bytes, offset);
  return places;
}

bool PackAlike(const Program& a, const Program& b) {
  return !a.steps[0].setup || a.kernels[0].image == b.kernels[0].image;
}

Fields VariantFields(const ExportedFunction& function, const Variant& variant) {
  const Isa& isa = variant.device().target.isa;
  std::array<int64_t, kFeatureWords> features{};
  for (const std::string& name : isa.Features()) {
    if (const Feature* feature = FindFeature(isa.arch, name))
      features.at(feature->word) |= int64_t{1} << feature->bit;
  }
  const ExportedKernel& first = variant.kernels.front();
  Fields programs;
  int64_t count = 0;
  int64_t workspace_bytes = 0;
  const auto add = [&](const Program& program, Interval rows) {
    Require(PackAlike(program, first.program), "kernels pack unlike weights");
    Append(programs,
           ProgramFields(program, rows, false, PlacesOf(program, variant, workspace_bytes),
                         EntryOf(function, variant)));
    ++count;
  };
  for (const ExportedKernel& kernel : variant.kernels) {
    const int64_t rows = kernel.task.workload->Rows();
    add(kernel.program, {rows, rows + 1});
    if (kernel.open) add(*kernel.open, kernel.served);
  }
  const bool has_choice = function.variants.size() > 1;

  Fields fields = {function.tells_variant ? variant.name : "", isa.Rank()};
  fields.insert(fields.end(), features.begin(), features.end());
  Append(fields, {has_choice && HasLittleCores(variant.device()) ? 1 : 0,
                  IdList(has_choice ? CoreIdsOf(variant.device()) : std::vector<uint32_t>()),
                  BufferBytes(first, kPackedWeight), workspace_bytes});
  Places packing;
  for (const Operand& input : PackedInputs(*first.task.workload))
    packing.emplace(input.name, Place{std::ssize(packing)});
  packing.emplace(kPackedWeight, Place{std::ssize(packing)});
  Append(fields, ProgramFields(first.program, {0, 1}, true, packing));
  Append(fields, {count, programs});
  return fields;
}

}  // namespace

std::vector<ObjectFile> CompileSources(const ExportedFunction& function, const Abi& abi) {
  std::vector<ObjectFile> objects;
  for (const Variant& variant : function.variants) {
    const std::optional<Source>& source = variant.kernels.front().source;
    if (!source) continue;
    ClangJob job{.source = *source,
                 .isa = variant.device().target.isa,
                 .symbol = EntryOf(function, variant)};
    // Only there do calls of the maths library differ from those that were measured.
    if (abi.is_android() && abi.arch == "armv7") job.triple = abi.triple;
    objects.push_back(
        {job.symbol + ".o", KeepOnly(RunClang(job, ClangOutput::kObject), job.symbol)});
  }
  return objects;
}

std::string CompileFunction(const ExportedFunction& function, const Abi& abi) {
  const Task& task = function.any_kernel().task;
  const std::string& symbol = function.symbol;
  GlueExport call{"Call", symbol};
  if (function.takes_m())
    call.parameters.emplace_back(task.device.target.isa.pointer_bits == 32 ? Element::kU32
                                                                           : Element::kU64);
  for (const Operand& operand : OperandsOf(*task.workload)) {
    if (IsParameter(operand))
      call.parameters.push_back(operand.shape.empty() ? std::optional(operand.element)
                                                      : std::nullopt);
  }
  call.parameters.resize(call.parameters.size() + 2);  // The workspace and the pool.

  std::vector<GlueExport> exports = {
      call, {"Supported", symbol + "_supported"}, {"WorkspaceBytes", symbol + "_workspace_bytes"}};
  if (task.workload->packs_ahead()) {
    exports.push_back({"WeightBytes", symbol + "_weight_bytes"});
    exports.push_back({"PackWeight", symbol + "_pack_weight"});
    exports.back().parameters.resize(PackedInputs(*task.workload).size() + 1);
  }
  if (function.tells_variant) exports.push_back({"VariantName", symbol + "_variant"});

  Require(function.variants.size() == 1 || function.any_kernel().source ||
              function.variants.back().device().target.isa.Rank() == 0,
          "no variant runs anywhere");
  Fields variants;
  for (const Variant& variant : function.variants)
    Append(variants, VariantFields(function, variant));
  const Fields table = {function.takes_m() ? 1 : 0,
                        std::ssize(call.parameters),
                        std::ssize(function.variants),
                        variants,
                        IdList(InOrderCoreIds()),
                        IdList(abi.arch == "aarch64" ? EarlyCoreIds() : std::vector<uint32_t>())};
  const std::string triple(abi.triple);
  return CompileGlue(CarriedFile("function." + triple + ".bc"), triple, table, exports);
}

}  // namespace tiletune
