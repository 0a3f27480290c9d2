// A CPU's loops for weights in blocks. The weights are the larger side, and are read once for each
// block of rows, which stays in the cache. An item quantises the rows that it needs for itself, so
// that threads never wait for each other.

#include "kernels/ops/matmul/blocks/block_matmul.h"

#include "kernels/gen/prologue.h"
#include "kernels/gen/tiled_axis.h"
#include "kernels/gen/work_items.h"
#include "kernels/ops/matmul/blocks/byte_tile.h"
#include "kernels/ops/matmul/blocks/real_tile.h"
#include "kernels/ops/matmul/write_back.h"

namespace tiletune {
namespace {

// About what memory delivers to one core in the time that it takes to answer.
constexpr int64_t kNearWords = 2048 / 4;

class BlockMatmul {
 public:
  BlockMatmul(const MatmulProblem& problem, const BlockSchedule& schedule)
      : problem_(problem),
        w_(problem.params),
        t_(MakeTiling(problem, schedule)),
        items_(t_.parts.rows * t_.parts.columns),
        slots_(std::min<int64_t>(items_, problem.target.threads)),
        data_(b_.Bind("data")),
        weights_(b_, t_.layout),
        rows_(TiledAxis::Balanced(b_, t_.rows, problem.sizes.m)) {}

  Plan Generate() {
    plan_.temporaries.push_back({kPackedWeight, t_.layout.bytes(), true});
    const Address out = b_.Bind("out", ir::ScalarOf(OutputElement(w_)));
    const EpilogueWriter epilogue(b_, TermOf(w_.epilogue, w_.dtype), Dialect::kCpu);
    Destination to{epilogue, out, out, 0};
    if (t_.blocks < t_.layout.blocks && !SumsFitOutput(w_))
      to.partial_sums = b_.Bind(plan_.temporaries.emplace_back(PartialSums(problem_)).name);
    if (t_.has_bytes())
      quantised_ = BindForEachSlot("quantised_rows", t_.row_block * QuantisedRows::WordsOfTile(t_));
    if (problem_.prologue) {
      prologue_.emplace(b_, *problem_.prologue, data_, problem_.target.isa.lanes);
      row_ = BindForSlot(b_, plan_.temporaries, slots_, "row", ir::Scalar::kF32,
                         RoundUp(w_.k, kLineBytes / 4));
    }
    if (t_.expands)
      expanded_ = BindForEachSlot("expanded_strip", t_.blocks * ExpandedSize(t_.layout.width));

    Multiply(
        to,
        Share(b_, "i", rows_->tiles(), b_.item() / t_.parts.columns % t_.parts.rows, t_.parts.rows),
        Share(b_, "j", t_.columns.tiles(), b_.item() % t_.parts.columns, t_.parts.columns));
    plan_.stages = {PackBlocksStage(t_.layout, 1),
                    {b_.Finish(), items_ * Min(problem_.sizes.m, 1), slots_}};
    return plan_;
  }

 private:
  void Multiply(const Destination& to, const Range& my_rows, const Range& my_columns) {
    const int64_t max_rows = CeilDiv(CeilDiv(problem_.sizes.m.high(), t_.rows.size), t_.parts.rows);
    const int block = w_.dtype.weight.block;
    if (t_.prefetch == BlockPrefetch::kNear) FetchFirstWeights(my_columns);
    ForBlocks(b_, "ic", my_rows, max_rows, t_.row_block, [&](const Range& rows) {
      if (t_.has_bytes()) Quantise(rows);
      ForTiles(b_, "j", t_.columns, my_columns, [&](const Tile& j) {
        ForBlocks(b_, "pc", {0, t_.layout.blocks}, t_.layout.blocks, t_.blocks,
                  [&](const Range& blocks) {
                    const Strip strip = PrepareStrip(j, blocks);
                    rows_->ForTiles(b_, "i", rows, [&](const Tile& i) {
                      const std::vector<Prefetcher> next = Prefetchers(strip, i.index - rows.begin);
                      const TileSums sums =
                          t_.has_bytes()
                              ? MultiplyBytes(b_, t_, QuantisedTile(i.index - rows.begin), i.size,
                                              strip, next)
                              : MultiplyReals(b_, w_, t_, b_.Let("rows", data_ + i.start * w_.k),
                                              i.size, strip, next);
                      WriteBack(b_, problem_, to, std::nullopt, i, j,
                                {blocks.begin * block, Min(blocks.end * block, w_.k)}, sums);
                    });
                  });
      });
    });
  }

  // They arrive while the data is made ready. The layer before has fetched only the first item's.
  void FetchFirstWeights(const Range& columns) {
    const Address first = weights_.Record(b_, columns.begin * t_.layout.blocks).words;
    for (int64_t word = 0; word < kNearWords; word += kLineBytes / 4) b_.Prefetch(first + word, 1);
  }

  QuantisedRows QuantisedTile(const Expr& index) {
    return {t_, b_.Let("tile", *quantised_ + index * QuantisedRows::WordsOfTile(t_))};
  }

  void Quantise(const Range& tiles) {
    b_.For("i", tiles.begin, tiles.end, 1, [&](const Expr& i) {
      const QuantisedRows tile = QuantisedTile(i - tiles.begin);
      const Expr first = b_.Let("first_row", rows_->Start(i));
      const Expr end = Min(rows_->Start(i + 1), b_.Index(problem_.sizes.m));
      b_.For("row", 0, end - first, 1, [&](const Expr& row) {
        if (prologue_) prologue_->WriteRow(b_, first + row, *row_);
        tile.Fill(b_, w_, row, b_.Let("from", row_.value_or(data_ + (first + row) * w_.k)));
      });
    });
  }

  // Of one block, in floats or in words of bytes.
  int64_t ExpandedSize(int64_t width) const {
    return width * w_.dtype.weight.block / (t_.has_bytes() ? 4 : 1);
  }

  Strip PrepareStrip(const Tile& j, const Range& blocks) {
    Strip strip{weights_.Record(b_, j.index * t_.layout.blocks), j.size, blocks};
    if (!t_.expands) return strip;
    // A panel of floats is only as wide as its columns need.
    const int64_t width = t_.has_bytes() ? t_.layout.width : RoundUp(j.size, t_.micro_kernel.lanes);
    strip.expanded = b_.Let("strip", *expanded_ + (0 - blocks.begin * ExpandedSize(width)));
    (t_.has_bytes() ? ExpandToBytes : ExpandToReals)(b_, t_, strip);
    return strip;
  }

  // The next strip follows this one in memory.
  std::vector<Prefetcher> Prefetchers(const Strip& strip, const Expr& turn) {
    if (t_.prefetch == BlockPrefetch::kNone) return {};
    const int64_t record = t_.layout.record_bytes() / 4;
    const Expr& first = strip.blocks.begin;
    if (t_.prefetch == BlockPrefetch::kNear) {
      const Region near{strip.weights.words + first * record + kNearWords, 1, t_.blocks * record, 0,
                        1};
      return {Prefetcher(b_, near, 0, 1, first, t_.blocks)};
    }
    const Region next{strip.weights.words + strip.blocks.end * record, 1, t_.blocks * record, 0};
    const int64_t turns = std::min(t_.row_block, CeilDiv(t_.rows.tiles(), t_.parts.rows));
    return {Prefetcher(b_, next, turn, turns, first, t_.blocks)};
  }

  Address BindForEachSlot(const char* name, int64_t words) {
    return BindForSlot(b_, plan_.temporaries, slots_, name, t_.micro_kernel.sum,
                       RoundUp(words, kLineBytes / 4));
  }

  const MatmulProblem& problem_;
  const MatmulParams& w_;
  const BlockTiling t_;
  const int64_t items_;
  const int64_t slots_;
  Plan plan_;
  Builder b_{"matmul"};
  const Address data_;
  const BlockWeights weights_;
  const std::unique_ptr<TiledAxis> rows_;
  std::optional<Address> quantised_;
  std::optional<Address> expanded_;
  std::optional<PrologueWriter> prologue_;
  std::optional<Address> row_;
};

}  // namespace

Plan GenerateBlockMatmul(const MatmulProblem& problem, const BlockSchedule& schedule) {
  return BlockMatmul(problem, schedule).Generate();
}

}  // namespace tiletune
