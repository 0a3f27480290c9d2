#include "kernels/spirv/shader_needs.h"

#include <algorithm>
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

bool IsEnabled(uint32_t capability, const Isa& isa) {
  switch (capability) {
    case spv::CapabilityMatrix:
    case spv::CapabilityShader: return true;
    case spv::CapabilityFloat16: return isa.Has("shaderFloat16");
    case spv::CapabilityDotProductKHR:
    case spv::CapabilityDotProductInput4x8BitPackedKHR: return isa.Has("shaderIntegerDotProduct");
    default:
      return capability >= spv::CapabilityGroupNonUniform &&
             capability <= spv::CapabilityGroupNonUniformQuad;
  }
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

void CheckInterface(std::string_view module, const Source& source, const Isa& isa) {
  const std::string& file = source.files.main;
  const std::string buffers =
      fmt::format("its buffers are {}, at bindings from 0 of set 0", Join(source.bindings, ", "));
  size_t capabilities = 0;
  // By id. Before SPIR-V 1.3 a storage buffer is a uniform too, but has another decoration.
  std::map<uint32_t, bool> is_block;
  ForEachInstruction(module, [&](spv::Op op, Operands o) {
    if (op == spv::OpCapability && !IsEnabled(o[0], isa)) {
      throw JobError(
          "{} needs the capability {}, which is not enabled on this GPU; use 32-bit types, and "
          "unpack narrower ones from uints",
          file, NameOfCapability(module, capabilities));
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

}  // namespace

ShaderNeeds ReadShaderNeeds(std::string_view module) {
  ShaderNeeds needs;
  // By id: the bytes of a type or of what it points to, and the value of a constant.
  std::map<uint32_t, double> sizes;
  double shared_bytes = 0;
  ForEachInstruction(module, [&](spv::Op op, Operands o) {
    switch (op) {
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
      case spv::OpVariable:
        if (o[2] == spv::StorageClassWorkgroup) shared_bytes += sizes[o[0]];
        break;
      case spv::OpArrayLength: needs.reads_lengths = true; break;
      default: break;
    }
  });
  needs.shared_bytes = static_cast<int64_t>(std::min<double>(shared_bytes, UINT32_MAX));
  return needs;
}

void CheckShader(std::string_view module, const Source& source, const Target& target) {
  CheckInterface(module, source, target.isa);
  const ShaderNeeds needs = ReadShaderNeeds(module);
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
