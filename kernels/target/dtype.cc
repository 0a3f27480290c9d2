#include "kernels/target/dtype.h"

#include <array>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {

DType ParseDType(std::string_view name) {
  using enum Element;
  static constexpr std::array kDTypes = std::to_array<DType>({
      {"f32", kF32, {kF32, 32}, kF32},
      {"f16", kF16, {kF16, 16}, kF32},
      {"f16w", kF32, {kF16, 16}, kF32},
      {"i8w", kF32, {kI8, 8, true}, kF32},
      {"i8", kI8, {kI8, 8}, kI32},
      {"u8", kU8, {kI8, 8}, kI32},
      {"bf16", kF32, {kF32, 16}, kF32},
      {"q4", kF32, {kU8, 4, false, kUsualBlock}, kF32},
      {"q8", kF32, {kU8, 8, false, kUsualBlock}, kF32},
  });
  std::vector<std::string> names;
  for (const DType& dtype : kDTypes) {
    if (dtype.name == name) return dtype;
    names.emplace_back(dtype.name);
  }
  throw InputError("unknown dtype '{}'; use {}", name, ListWords(names, "or"));
}

std::string Spell(const DType& dtype) {
  std::string text(dtype.name);
  if (dtype.sum == Element::kF16) text += ",acc=f16";
  if (dtype.has_blocks() && dtype.weight.block != kUsualBlock)
    text += fmt::format(",block={}", dtype.weight.block);
  if (dtype.weight.has_zero_points) text += ",zeros=yes";
  if (dtype.weight.scale == Element::kF16) text += ",scales=f16";
  if (dtype.quantises_data) text += ",act=i8";
  return text;
}

}  // namespace tiletune
