#include "kernels/spirv/shader_needs.h"

#include <algorithm>
#include <cmath>
#include <glslang/SPIRV/spirv.hpp>
#include <map>

#include "common/error.h"
#include "common/tensor.h"
#include "common/text.h"
#include "kernels/spirv/compile.h"

namespace tiletune {
namespace {

using Operands = std::span<const uint32_t>;

void ForEachInstruction(std::string_view module,
                        const std::function<void(spv::Op, Operands)>& visit) {
  constexpr size_t kHeaderWords = 5;
  const std::vector<uint32_t> words = FromBytes<uint32_t>(module);
  for (size_t at = kHeaderWords; at < words.size(); at += words[at] >> spv::WordCountShift) {
    visit(static_cast<spv::Op>(words[at] & spv::OpCodeMask),
          std::span(words).subspan(at + 1, (words[at] >> spv::WordCountShift) - 1));
  }
}

// Null for a capability that no feature of ours enables.
const char* FeatureFor(uint32_t capability) {
  switch (capability) {
    case spv::CapabilityFloat16: return "shaderFloat16";
    case spv::CapabilityDotProductKHR:
    case spv::CapabilityDotProductInput4x8BitPackedKHR: return "shaderIntegerDotProduct";
    default: return nullptr;
  }
}

// Vulkan's flags are in the order of these capabilities. 0 for any other.
uint32_t SubgroupFlagFor(uint32_t capability) {
  const bool is_one = capability >= spv::CapabilityGroupNonUniform &&
                      capability <= spv::CapabilityGroupNonUniformQuad;
  return is_one ? 1U << (capability - spv::CapabilityGroupNonUniform) : 0;
}

bool IsEnabled(uint32_t capability, const Target& target) {
  if (const char* feature = FeatureFor(capability)) return target.isa.Has(feature);
  return capability == spv::CapabilityMatrix || capability == spv::CapabilityShader ||
         (SubgroupFlagFor(capability) & target.gpu->subgroup_operations) != 0;
}

// The disassembler has the names. Its first lines of this kind are the capabilities, in order.
std::string NameOfCapability(std::string_view module, size_t index) {
  constexpr std::string_view kMark = "OpCapability ";
  for (const std::string& line : Split(DisassembleSpirv(module), '\n')) {
    if (Trim(line).starts_with(kMark) && index-- == 0)
      return std::string(Trim(line).substr(kMark.size()));
  }
  ReportBug("a capability is missing from the listing");
}

void CheckInterface(std::string_view module, const Source& source, const Target& target) {
  const std::string& file = source.files.main;
  const std::string buffers =
      fmt::format("its buffers are {}, at bindings from 0 of set 0", source.ListBindings());
  size_t capabilities = 0;
  // By id. Before SPIR-V 1.3 a storage buffer is a uniform too, but has another decoration.
  std::map<uint32_t, bool> is_block;
  ForEachInstruction(module, [&](spv::Op op, Operands o) {
    if (op == spv::OpCapability && !IsEnabled(o[0], target)) {
      throw JobError("{} needs the capability {}, which is not enabled on this GPU; {}", file,
                     NameOfCapability(module, capabilities),
                     SubgroupFlagFor(o[0]) != 0
                         ? "use shared memory in place of those subgroup operations"
                         : "use 32-bit types, from which narrower ones can be unpacked");
    }
    capabilities += op == spv::OpCapability ? 1 : 0;
    if (op == spv::OpDecorate) {
      if (o[1] == spv::DecorationBlock) is_block[o[0]] = true;
      if (o[1] == spv::DecorationBinding && o[2] >= source.bindings.size())
        throw JobError("{} has binding {}, but {}", file, o[2], buffers);
      if (o[1] == spv::DecorationDescriptorSet && o[2] != 0)
        throw JobError("{} has set {}, but {}", file, o[2], buffers);
    }
    if (op == spv::OpTypePointer &&
        (o[1] == spv::StorageClassPushConstant || o[1] == spv::StorageClassUniformConstant ||
         (o[1] == spv::StorageClassUniform && is_block[o[2]]))) {
      throw JobError("{} has a uniform, a push constant or an image; use a define or a `buffer`",
                     file);
    }
  });
}

// Uints may hold anything, but floats that are something else are a slip.
void CheckFloatBindings(std::string_view module, const Source& source) {
  // The ids of the types that are made of floats alone.
  std::set<uint32_t> floats;
  std::map<uint32_t, uint32_t> bindings;
  ForEachInstruction(module, [&](spv::Op op, Operands o) {
    const auto define = [&](Operands parts) {
      if (std::ranges::all_of(parts, [&](uint32_t id) { return floats.contains(id); }))
        floats.insert(o[0]);
    };
    switch (op) {
      case spv::OpDecorate:
        if (o[1] == spv::DecorationBinding) bindings[o[0]] = o[2];
        break;
      case spv::OpTypeFloat:
        if (o[1] == 32) floats.insert(o[0]);
        break;
      case spv::OpTypeVector:
      case spv::OpTypeMatrix:
      case spv::OpTypeArray:
      case spv::OpTypeRuntimeArray: define(o.subspan(1, 1)); break;
      case spv::OpTypeStruct: define(o.subspan(1)); break;
      case spv::OpTypePointer: define(o.subspan(2)); break;
      case spv::OpVariable: {
        if (!floats.contains(o[0]) || !bindings.contains(o[1])) break;
        const auto& [name, element] = source.bindings[bindings[o[1]]];
        if (element == Element::kF32) break;
        throw JobError(R"({} takes {} as float, but that is {}; give it dtype = "float32")",
                       source.files.main, name, TraitsOf(element).name);
      }
      default: break;
    }
  });
}

}  // namespace

ShaderNeeds ReadShaderNeeds(std::string_view module) {
  constexpr uint32_t kVersionForVulkan11 = 0x10300;
  ShaderNeeds needs;
  if (FromBytes<uint32_t>(module.substr(4, 4))[0] >= kVersionForVulkan11)
    needs.subgroup_operations = kBasicSubgroups;
  // By id: the bytes of a type or of what it points to, and the value of a constant.
  std::map<uint32_t, double> sizes;
  std::map<uint32_t, uint32_t> bindings;
  double shared_bytes = 0;
  ForEachInstruction(module, [&](spv::Op op, Operands o) {
    switch (op) {
      case spv::OpCapability:
        if (const char* feature = FeatureFor(o[0])) needs.features.insert(feature);
        needs.subgroup_operations |= SubgroupFlagFor(o[0]);
        break;
      case spv::OpDecorate:
        if (o[1] == spv::DecorationBinding) bindings[o[0]] = o[2];
        break;
      case spv::OpExecutionMode:
        if (o[1] == spv::ExecutionModeLocalSize) needs.size = {o[2], o[3], o[4]};
        break;
      case spv::OpTypeBool: sizes[o[0]] = 4; break;
      case spv::OpTypeInt:
      case spv::OpTypeFloat: sizes[o[0]] = o[1] / 8.0; break;
      case spv::OpTypeVector:
      case spv::OpTypeMatrix: sizes[o[0]] = sizes[o[1]] * (o[2] == 3 ? 4 : o[2]); break;
      case spv::OpTypeArray: sizes[o[0]] = sizes[o[1]] * sizes[o[2]]; break;
      case spv::OpTypeStruct:
        for (const uint32_t member : o.subspan(1)) sizes[o[0]] += sizes[member];
        break;
      case spv::OpTypePointer: sizes[o[0]] = sizes[o[2]]; break;
      case spv::OpConstant:
      case spv::OpSpecConstant: sizes[o[1]] = o[2]; break;
      case spv::OpSpecConstantOp: sizes[o[1]] = NAN; break;
      case spv::OpVariable:
        if (o[2] == spv::StorageClassWorkgroup) shared_bytes += sizes[o[0]];
        break;
      case spv::OpArrayLength: needs.sized_bindings.insert(bindings[o[2]]); break;
      default: break;
    }
  });
  if (std::isnan(shared_bytes))
    throw JobError(
        "a shared array's size hangs on a specialisation constant; use a knob or a define");
  needs.shared_bytes = static_cast<int64_t>(std::min<double>(shared_bytes, UINT32_MAX));
  return needs;
}

void CheckShader(std::string_view module, const Source& source, const Target& target) {
  CheckInterface(module, source, target);
  CheckFloatBindings(module, source);
  const ShaderNeeds needs = ReadShaderNeeds(module);
  if ((needs.subgroup_operations & ~target.gpu->subgroup_operations) != 0) {
    throw JobError("{} needs subgroups, which this GPU lacks; use shared memory in their place",
                   source.files.main);
  }
  const auto check = [&](double needed, int64_t most, std::string_view what) {
    if (needed <= static_cast<double>(most)) return;
    throw JobError("{} needs {:.0f} {}, and this GPU has {}; rule that out with a constraint",
                   source.files.main, needed, what, most);
  };
  check(needs.threads(), target.gpu->threads, "threads in a workgroup");
  check(static_cast<double>(needs.shared_bytes), target.gpu->shared_bytes,
        "bytes of shared memory");
  check(static_cast<double>(source.bindings.size()), target.gpu->buffers, "buffers");
}

}  // namespace tiletune
