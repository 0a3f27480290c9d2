#include "kernels/ops/matmul/blocks/block_layout.h"

#include <cstring>

#include "kernels/ops/matmul/blocks/block_weights.h"

namespace tiletune {
namespace {

// A GPU loads vectors of this size only from its multiples.
constexpr int64_t kSectionAlignment = 16;

constexpr uint32_t kEachLowNibble = 0x0f0f0f0f;

int64_t ZeroPointStride(const BlockLayout& layout) {
  return CeilDiv(layout.blocks * layout.format.bits, 8);
}

// Of the source's words at one depth of two columns: the even values of both, and the odd.
template <typename Word>
std::array<Word, 2> PairColumns(const Word& left, const Word& right, const Word& low) {
  return {(left & low) | (right & low) << 4, (left >> 4 & low) | (right & low << 4)};
}

void PackColumn(const BlockLayout& layout, const TensorByName& inputs, int64_t first_column,
                int64_t column, char* panel) {
  const WeightFormat& format = layout.format;
  const auto source_of = [&](int64_t own) { return std::min(first_column + own, layout.n - 1); };
  const char* const codes = inputs(kWeight).bytes.data();
  const char* const scales = inputs(kBlockScale).bytes.data();
  const char* const zeros =
      format.has_zero_points ? inputs(kWeightZeroPoint).bytes.data() : nullptr;
  const int scale_bytes = TraitsOf(format.scale).bytes;
  const int64_t half = layout.width / 2;
  for (int64_t block = 0; block < layout.blocks; ++block) {
    char* const record = panel + block * layout.record_bytes();
    const auto load = [&](int64_t own, int word) {
      uint32_t bits = 0;
      std::memcpy(&bits,
                  codes + (source_of(own) * layout.blocks + block) * format.block_bytes() +
                      int64_t{4} * word,
                  4);
      return bits ^ layout.flipped_bits();
    };
    const auto store = [&](int64_t place, uint32_t bits) {
      std::memcpy(record + 4 * place, &bits, 4);
    };
    for (int word = 0; word < layout.words_in_block(); ++word) {
      if (!layout.pairs_columns) {
        store(layout.PlaceOfWord(column, word), load(column, word));
      } else if (column < half) {
        const auto [even, odd] =
            PairColumns(load(column, word), load(column + half, word), kEachLowNibble);
        store(word * layout.width + column, even);
        store(word * layout.width + half + column, odd);
      }
    }
    std::memcpy(record + layout.scales_at() + column * scale_bytes,
                scales + (source_of(column) * layout.blocks + block) * scale_bytes, scale_bytes);
    if (zeros == nullptr) continue;
    const auto byte = static_cast<uint8_t>(
        zeros[source_of(column) * ZeroPointStride(layout) + block * format.bits / 8]);
    const int zero = byte >> block * format.bits % 8 & (2 * format.middle() - 1);
    record[layout.zero_points_at() + column] =
        static_cast<char>(zero - (layout.is_signed ? format.middle() : 0));
  }
}

}  // namespace

int64_t BlockLayout::zero_points_at() const {
  return RoundUp(scales_at() + width * TraitsOf(format.scale).bytes, kSectionAlignment);
}

int64_t BlockLayout::record_bytes() const {
  return RoundUp(zero_points_at() + (format.has_zero_points ? width : 0), kSectionAlignment);
}

std::string PackBlocks(const BlockLayout& layout, const TensorByName& inputs) {
  std::string packed(layout.bytes(), 0);
  for (int64_t first = 0; first < layout.n; first += layout.width) {
    char* const panel =
        packed.data() + first / layout.width * layout.blocks * layout.record_bytes();
    for (int64_t column = 0; column < layout.width; ++column)
      PackColumn(layout, inputs, first, column, panel);
  }
  return packed;
}

Stage PackBlocksStage(const BlockLayout& layout, int64_t threads) {
  using enum ir::Scalar;
  const WeightFormat& format = layout.format;
  Builder b("pack", threads);
  const Address codes = b.Bind(kWeight, kU8);
  const Address scales = b.Bind(kBlockScale, ir::ScalarOf(format.scale));
  const std::optional<Address> zeros =
      format.has_zero_points ? std::optional(b.Bind(kWeightZeroPoint, kU8)) : std::nullopt;
  const BlockWeights packed(b, layout);
  const auto word_of = [](uint32_t bits) { return ir::Splat(static_cast<int>(bits), {kI32}); };

  // One column of one record.
  const auto pack = [&](const Expr& index) {
    const Expr record = b.Let("record", index / layout.width);
    const Expr column = b.Let("column", index % layout.width);
    const Expr block = b.Let("block", record % layout.blocks);
    const BlockWeights to = packed.Record(b, record);
    const auto source_of = [&](const Expr& own) {
      return Min(record / layout.blocks * layout.width + own, layout.n - 1);
    };
    const auto load = [&](const Expr& own, int word) {
      const Address from = codes + (source_of(own) * layout.blocks + block) * format.block_bytes();
      return b.Let("word", Bitcast(LoadVector(from + int64_t{4} * word, 4, 4), kI32) ^
                               word_of(layout.flipped_bits()));
    };
    const int64_t half = layout.width / 2;
    b.If(Below(column, layout.width, layout.pairs_columns ? half : layout.width), [&] {
      for (int word = 0; word < layout.words_in_block(); ++word) {
        if (!layout.pairs_columns) {
          b.Store(to.words + layout.PlaceOfWord(column, word), load(column, word), 1);
          continue;
        }
        const Expr left = load(column, word);
        const auto [even, odd] =
            PairColumns(left, load(column + half, word), word_of(kEachLowNibble));
        b.Store(to.words + column + word * layout.width, even, 1);
        b.Store(to.words + column + (word * layout.width + half), odd, 1);
      }
    });
    const Expr source = b.Let("source", source_of(column));
    b.Store(to.scales + column, LoadVector(scales + source * layout.blocks + block, 1, 1), 1);
    if (!zeros) return;
    Expr zero = b.Let(
        "zero",
        LoadWide(*zeros + source * ZeroPointStride(layout) + block / (8 / format.bits), 1, 1));
    if (format.bits == 4) zero = Select(Equal(block % 2, 0), zero & word_of(15), zero >> 4);
    b.Store(*to.zero_points + column,
            Cast(zero - word_of(layout.is_signed ? format.middle() : 0),
                 to.zero_points->buffer.element),
            1);
  };

  const int64_t count = layout.records() * layout.width;
  if (threads == 1) {
    b.For("index", 0, count, 1, pack);
    return {.kernel = b.Finish(), .is_setup = true};
  }
  const Expr index = b.Let("index", b.item() * threads + b.slot());
  b.If(Below(index, RoundUp(count, threads), count), [&] { pack(index); });
  return {.kernel = b.Finish(), .items = CeilDiv(count, threads), .is_setup = true};
}

}  // namespace tiletune
