#include "kernels/spirv/glsl_types.h"

#include <fmt/core.h>

#include <functional>
#include <vector>

#include "common/arithmetic.h"
#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

using ir::Scalar;
using ir::Type;

int BitsOf(Type type) { return 8 * SizeOf(type.scalar) * type.lanes; }

std::string Vector(std::string_view scalar, std::string_view prefix, int64_t lanes) {
  Require(lanes <= 4, "GLSL has no such vector");
  return lanes == 1 ? std::string(scalar) : fmt::format("{}vec{}", prefix, lanes);
}

std::string Words(Type type) { return Vector("int", "i", CeilDiv(BitsOf(type), 32)); }

std::string JoinEach(int count, std::string_view separator,
                     const std::function<std::string(int)>& text_of) {
  std::vector<std::string> texts;
  for (int i = 0; i < count; ++i) texts.push_back(text_of(i));
  return Join(texts, separator);
}

std::string Lane(const std::string& value, int lanes, int lane) {
  return lanes == 1 ? "(" + value + ")" : fmt::format("({}).{}", value, "xyzw"[lane]);
}

// As an int.
std::string Byte(Scalar scalar, const std::string& word, int byte) {
  return scalar == Scalar::kI8 ? fmt::format("bitfieldExtract({}, {}, 8)", word, 8 * byte)
                               : fmt::format("(({} >> {}) & 255)", word, 8 * byte);
}

// Where a vector of less than a word lies: its word, and the bits below it there.
std::pair<std::string, std::string> Locate(Type type, const std::string& buffer,
                                           const std::string& index) {
  const int in_word = 32 / BitsOf(type);
  return {fmt::format("{}[({}) / {}u]", buffer, index, in_word),
          fmt::format("({}) % {}u * {}u", index, in_word, BitsOf(type))};
}

// OpSDot and OpSUDot, on words. glslang has no extension of its own for them before version 15.
constexpr std::string_view kDotInstruction = R"(
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = {})
int dot_words(int weight, int data, spirv_literal int packing);
int dot_bytes(int data, int weight) {{ return dot_words(weight, data, 0); }}
)";
constexpr int kSignedDot = 4450;
constexpr int kMixedDot = 4452;

constexpr std::string_view kToBfloat16 = R"(float to_bfloat16(float x) {
  uint bits = floatBitsToUint(x);
  uint rounded = (bits & 0x7fffffffu) > 0x7f800000u ? 0x7fc00000u : bits + 0x7fffu + (bits >> 16 & 1u);
  return uintBitsToFloat(rounded & 0xffff0000u);
}
)";

}  // namespace

std::string GlslTypes::Name(Type type) const {
  switch (type.scalar) {
    case Scalar::kBool: return Vector("bool", "b", type.lanes);
    case Scalar::kIndex: return Vector("uint", "u", type.lanes);
    case Scalar::kBf16:
    case Scalar::kF32: return Vector("float", "", type.lanes);
    case Scalar::kF16:
      return isa_.MultipliesHalves() ? Vector("float16_t", "f16", type.lanes)
                                     : Name(ir::F32(type.lanes));
    case Scalar::kI32:
    case Scalar::kI8:
    case Scalar::kU8: return Words(type);
    case Scalar::kF64:
    case Scalar::kI16:
    case Scalar::kI64:
    case Scalar::kU16:
    case Scalar::kU32:
    case Scalar::kU64: break;
  }
  ReportBug("shaders have no such type");
}

std::string GlslTypes::StoredName(Type type) const {
  return IsReal(type.scalar) && type.scalar != Scalar::kF32 ? Words(type) : Name(type);
}

std::string GlslTypes::Load(Type type, const std::string& buffer, const std::string& index) const {
  std::string words = fmt::format("{}[{}]", buffer, index);
  if (BitsOf(type) < 32) {
    const auto [word, shift] = Locate(type, buffer, index);
    words = fmt::format("({} >> {})", word, shift);
  }
  const int pairs = (type.lanes + 1) / 2;
  if (type.scalar == Scalar::kBf16) {
    const auto widen = [&](int lane) {
      return Lane(words, pairs, lane / 2) + (lane % 2 == 0 ? " << 16" : " & -65536");
    };
    return fmt::format("intBitsToFloat({}({}))", Name({Scalar::kI32, type.lanes}),
                       JoinEach(type.lanes, ", ", widen));
  }
  if (type.scalar != Scalar::kF16) return words;
  const auto unpack = [&](int pair) {
    return fmt::format("{}2x16(uint({}))", isa_.MultipliesHalves() ? "unpackFloat" : "unpackHalf",
                       Lane(words, pairs, pair));
  };
  return fmt::format("{}({})", Name(type), JoinEach(pairs, ", ", unpack));
}

// The rest of a word may be another thread's, so a part of one is changed atomically.
std::string GlslTypes::Store(Type type, const std::string& buffer, const std::string& index,
                             const std::string& value) const {
  std::string words = value;
  if (type.scalar == Scalar::kF16) {
    const auto pack = [&](int pair) {
      return fmt::format("{}2x16({}({}{}))", isa_.MultipliesHalves() ? "packFloat" : "packHalf",
                         Name({Scalar::kF16, 2}), "(" + value + ")",
                         type.lanes < 4 ? ""
                         : pair == 0    ? ".xy"
                                        : ".zw");
    };
    words = fmt::format("{}({})", Words(type), JoinEach((type.lanes + 1) / 2, ", ", pack));
  }
  if (type.scalar == Scalar::kBf16) {
    const auto pack = [&](int pair) {
      return fmt::format("floatBitsToUint({}) >> 16 | floatBitsToUint({})",
                         Lane(value, type.lanes, 2 * pair), Lane(value, type.lanes, 2 * pair + 1));
    };
    words = fmt::format("{}({})", Words(type), JoinEach((type.lanes + 1) / 2, ", ", pack));
  }
  if (BitsOf(type) >= 32) return fmt::format("{}[{}] = {};", buffer, index, words);
  const auto [word, shift] = Locate(type, buffer, index);
  return fmt::format("atomicAnd({0}, ~({2} << {1})); atomicOr({0}, (({3}) & {2}) << {1});", word,
                     shift, (1 << BitsOf(type)) - 1, words);
}

std::string GlslTypes::Cast(Type from, Type to, const std::string& value) {
  if (to.scalar == Scalar::kBf16) {
    rounds_to_bfloat16_ = true;
    const auto round = [&](int lane) { return "to_bfloat16(" + Lane(value, to.lanes, lane) + ")"; };
    return fmt::format("{}({})", Name(to), JoinEach(to.lanes, ", ", round));
  }
  if (IsBytes(from) && IsBytes(to)) return value;
  if (IsBytes(from)) {
    const auto byte = [&](int lane) { return Byte(from.scalar, "(" + value + ")", lane); };
    return fmt::format("{}({})", Name(to), JoinEach(from.lanes, ", ", byte));
  }
  if (!IsBytes(to)) return fmt::format("{}({})", Name(to), value);
  return JoinEach(from.lanes, " | ", [&](int lane) {
    return fmt::format("(int{} & 255) << {}", "(" + Lane(value, from.lanes, lane) + ")", 8 * lane);
  });
}

std::string GlslTypes::Bitcast(Type from, Type to, const std::string& value) const {
  if (Name(from) == Name(to)) return value;
  Require(from.lanes == to.lanes, "shaders only take bytes as words, and floats as ints");
  return fmt::format("{}({})", IsReal(to.scalar) ? "intBitsToFloat" : "floatBitsToInt", value);
}

std::string GlslTypes::RoundToHalves(Type type, const std::string& value) const {
  const auto round = [&](int lane) {
    return fmt::format("unpackHalf2x16(packHalf2x16(vec2({}))).x", Lane(value, type.lanes, lane));
  };
  return fmt::format("{}({})", Name(type), JoinEach(type.lanes, ", ", round));
}

std::string GlslTypes::Dot(Type data, const std::string& a, const std::string& b,
                           const std::string& sum) {
  if (HasDot()) {
    dot_functions_ =
        fmt::format(kDotInstruction, data.scalar == Scalar::kI8 ? kSignedDot : kMixedDot);
  } else {
    const auto product = [&](int byte) {
      return Byte(data.scalar, "data", byte) + " * " + Byte(Scalar::kI8, "weight", byte);
    };
    dot_functions_ = fmt::format("int dot_bytes(int data, int weight) {{\n  return {};\n}}\n",
                                 JoinEach(4, " +\n         ", product));
  }
  const int lanes = data.lanes / 4;
  const auto dot = [&](int lane) {
    return fmt::format("dot_bytes({}, {})", Lane(a, lanes, lane), Lane(b, lanes, lane));
  };
  return fmt::format("{} + {}({})", sum, Words(data), JoinEach(lanes, ", ", dot));
}

std::string GlslTypes::Preamble() const {
  std::string text;
  if (isa_.MultipliesHalves())
    text += "#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require\n";
  if (HasDot()) text += "#extension GL_EXT_spirv_intrinsics : require";
  text += HasDot() && dot_functions_.empty() ? "\n" : dot_functions_;
  return rounds_to_bfloat16_ ? text.append(kToBfloat16) : text;
}

}  // namespace tiletune
