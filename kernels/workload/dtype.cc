#include "kernels/workload/dtype.h"

#include <algorithm>
#include <array>

#include "common/error.h"

namespace tiletune {

DType ParseDType(std::string_view name) {
  using enum Element;
  static constexpr std::array kDTypes = std::to_array<DType>({{"f32", kF32, kF32, kF32},
                                                              {"f16", kF16, kF16, kF32},
                                                              {"f16w", kF32, kF16, kF32},
                                                              {"i8w", kF32, kI8, kF32},
                                                              {"i8", kI8, kI8, kI32},
                                                              {"u8", kU8, kI8, kI32}});
  const auto* const found = std::ranges::find(kDTypes, name, &DType::name);
  if (found != kDTypes.end()) return *found;
  throw InputError("unknown dtype '{}'; use f32, f16, f16w, i8w, i8 or u8", name);
}

std::string Spell(const DType& dtype) {
  return std::string(dtype.name) + (dtype.sum == Element::kF16 ? ",acc=f16" : "");
}

}  // namespace tiletune
