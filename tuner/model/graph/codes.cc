#include "tuner/model/graph/codes.h"

namespace tiletune::model {

Term CodeAt(const std::function<Term(const Term&)>& byte_at, const Term& index, int bits) {
  const int in_byte = 8 / bits;
  const Term byte = Cast(byte_at(FloorDivide(index, in_byte)), Element::kI32);
  if (in_byte == 1) return byte;
  const Term place = Cast(Remainder(index, in_byte), Element::kI32);
  Term lowered = byte;
  for (int i = 1; i < in_byte; ++i)
    lowered = Select(Equal(place, i), byte / (1 << i * bits), lowered);
  return lowered & ((1 << bits) - 1);
}

Term ByteAt(const std::function<Term(const Term&)>& code_at, const Term& index, int bits) {
  return Cast(bits == 8 ? code_at(index) : code_at(index * 2) + code_at(index * 2 + 1) * 16,
              Element::kU8);
}

Value Unpacked(const Graph& graph, int bytes, const Nibbles& type) {
  const Sizes shape(type.shape);
  const auto byte_at = [&](const Term& index) {
    return Term(Read{bytes, graph[bytes].shape}, Element::kU8, {index});
  };
  const Term code = CodeAt(byte_at, OffsetOf(shape, PositionsIn(shape)), 4);
  const Term term = type.is_signed ? Cast(Apply(Function::kXor, {code, 8}) - 8, Element::kI8)
                                   : Cast(code, Element::kU8);
  return {
      .source = Map{shape, term}, .element = term.element(), .shape = shape, .is_nibbles = true};
}

}  // namespace tiletune::model
