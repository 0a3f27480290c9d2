#include "kernels/ops/matmul/unpack.h"

#include "kernels/map/formula.h"

namespace tiletune {

std::optional<Term> UnpackWeight(const MatmulParams& w, const PackedLayout& layout,
                                 const Term& offset, const PackedReader& read) {
  const Element element = layout.format.element;
  if (w.batch != 1 || w.layout != Layout::kNK || layout.format.bits != 8 * TraitsOf(element).bytes)
    return std::nullopt;
  const Terms at = IndicesOf({w.n, w.k}, offset);
  const auto in = [&](const PackedLayout::Panel& panel) {
    const Term line = FloorDivide(at[1], panel.group) * panel.width + Remainder(at[0], layout.nr);
    return read(element, FloorDivide(at[0], layout.nr) * layout.PanelSize() + line * panel.group +
                             Remainder(at[1], panel.group));
  };
  if (in(layout.whole) == in(layout.last)) return in(layout.whole);
  return Guarded(at[0], (layout.panels - 1) * layout.nr, in(layout.whole), in(layout.last));
}

std::optional<Term> UnpackBlocks(const BlockLayout& layout, const std::string& input,
                                 const Term& offset, const PackedReader& read) {
  if (input == kWeightZeroPoint) return std::nullopt;
  const bool is_scale = input == kBlockScale;
  // A column, a block, a word and a byte.
  const Terms at = IndicesOf(
      {layout.n, layout.blocks, is_scale ? 1 : layout.words_in_block(), is_scale ? 1 : 4}, offset);
  const Term record = FloorDivide(at[0], layout.width) * layout.blocks + at[1];
  const Term column = Remainder(at[0], layout.width);
  if (is_scale) {
    const int bytes = TraitsOf(layout.format.scale).bytes;
    return read(layout.format.scale,
                record * (layout.record_bytes() / bytes) + layout.scales_at() / bytes + column);
  }
  const auto byte_in = [&](const Term& word) {
    return Cast(read(Element::kU8, record * layout.record_bytes() + word * 4 + at[3]),
                Element::kI32);
  };
  const uint32_t flipped = layout.flipped_bits() & UINT8_MAX;
  const auto as_given = [&](const Term& byte) {
    return Cast(Apply(Function::kXor, {byte, flipped}), Element::kU8);
  };
  if (!layout.pairs_columns) {
    const Term line = column + FloorDivide(at[2], layout.group) * layout.width;
    return as_given(byte_in(line * layout.group + Remainder(at[2], layout.group)));
  }
  const int64_t half = layout.width / 2;
  const auto code = [&](int64_t from) {
    const Term byte = byte_in(at[2] * layout.width + Remainder(column, half) + from);
    return Select(Cast(column, Element::kI32) < half, byte & 15, byte / 16);
  };
  return as_given(code(0) + code(half) * 16);
}

}  // namespace tiletune
