#include "kernels/ops/matmul/blocks/block_weights.h"

namespace tiletune {

BlockWeights::BlockWeights(Builder& b, const BlockLayout& of)
    : layout(of),
      words(b.Bind(kPackedWeight, ir::Scalar::kI32)),
      scales(b.Bind(kPackedWeight, ir::ScalarOf(of.format.scale)) +
             of.scales_at() / TraitsOf(of.format.scale).bytes) {
  if (!of.format.has_zero_points) return;
  zero_points =
      b.Bind(kPackedWeight, of.is_signed ? ir::Scalar::kI8 : ir::Scalar::kU8) + of.zero_points_at();
}

BlockWeights BlockWeights::Record(Builder& b, const Expr& index) const {
  const auto advance = [&](const char* name, const Address& address) {
    return b.Let(name, address + index * (layout.record_bytes() / SizeOf(address.buffer.element)));
  };
  BlockWeights record = *this;
  record.words = advance("codes", words);
  record.scales = advance("scales", scales);
  if (zero_points) record.zero_points = advance("zero_points", *zero_points);
  return record;
}

BlockWeights BlockWeights::Deeper(const Expr& depth) const {
  BlockWeights deeper = *this;
  deeper.words = words + depth / codes_in_word() * layout.width;
  return deeper;
}

Expr BlockWeights::Bytes(int step, const Expr& column, int lanes, Dialect dialect) const {
  if (layout.format.bits == 8) return Words(step * layout.group, column, lanes);
  const auto each_byte = [&](int value) {
    return ir::Splat(value * 0x01010101, {ir::Scalar::kI32, lanes});
  };
  const Expr low = each_byte(0x0f);
  const Expr high = ir::Splat(~0x0f0f0f0f, low.type());
  if (layout.pairs_columns) {
    const int64_t half = layout.width / 2;
    const int64_t first = AsConstant(column).value();
    return LoadVector(words + (step * half + first % half), lanes, lanes) &
           (first < half ? low : high);
  }
  const Expr both = Words(step / 2 * layout.group, column, lanes);
  const bool is_odd = step % 2 == 1;
  if (!layout.is_signed) return both >> (is_odd ? 4 : 0) & low;
  if (is_odd) return both & high;
  if (dialect == Dialect::kShader) return both << 4 & high;
  return Bitcast(Bitcast(both, ir::Scalar::kI8) << 4, ir::Scalar::kI32);
}

Expr BlockWeights::Words(int word, const Expr& column, int lanes) const {
  return LoadVector(words + layout.PlaceOfWord(column, word), lanes, lanes);
}

Expr BlockWeights::Code(const Expr& of_words, int which) const {
  const int bits = layout.format.bits;
  return of_words << (32 - bits * (which + 1)) >> (32 - bits);
}

void ForEachBlock(Builder& b, const MatmulParams& w, const Range& blocks,
                  const std::function<void(const Expr& block, int values)>& body) {
  const int block = w.dtype.weight.block;
  const int64_t whole = w.k / block;
  const auto rest = static_cast<int>(w.k % block);
  b.For("block", blocks.begin, rest == 0 ? blocks.end : Min(blocks.end, whole), 1,
        [&](const Expr& index) { body(index, block); });
  if (rest > 0) b.If(whole < blocks.end, [&] { body(whole, rest); });
}

}  // namespace tiletune
