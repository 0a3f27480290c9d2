// The IR's types in GLSL, with no 8-bit or 16-bit storage, which many phones lack.
//
// In memory, halves and bytes lie in 32-bit words. In a variable, bytes stay packed, four to an
// int, and those beyond the lanes are arbitrary. Halves are floats, unless the GPU computes with
// them.
#pragma once

#include <string>

#include "kernels/ir/ir.h"
#include "kernels/target/isa.h"

namespace tiletune {

inline bool IsBytes(ir::Type type) {
  return type.scalar == ir::Scalar::kI8 || type.scalar == ir::Scalar::kU8;
}

// The strings are GLSL expressions. One may be repeated in the result.
class GlslTypes {
 public:
  explicit GlslTypes(const Isa& isa) : isa_(isa) {}

  std::string Name(ir::Type type) const;

  // The elements of a storage buffer that is accessed as this type.
  std::string StoredName(ir::Type type) const;

  // The index counts whole vectors of the type.
  std::string Load(ir::Type type, const std::string& buffer, const std::string& index) const;
  std::string Store(ir::Type type, const std::string& buffer, const std::string& index,
                    const std::string& value) const;

  std::string Cast(ir::Type from, ir::Type to, const std::string& value);
  std::string Bitcast(ir::Type from, ir::Type to, const std::string& value) const;

  // Of floats that stand in for halves.
  std::string RoundToHalves(ir::Type type, const std::string& value) const;

  // Of data and weights that have four bytes for each of the sums.
  std::string Dot(ir::Type data, const std::string& a, const std::string& b,
                  const std::string& sum);

  // Extensions and functions, for all that was asked for so far.
  std::string Preamble() const;

 private:
  bool HasDot() const { return isa_.Has("shaderIntegerDotProduct"); }

  const Isa& isa_;
  std::string dot_functions_;
  bool rounds_to_bfloat16_ = false;
};

}  // namespace tiletune
