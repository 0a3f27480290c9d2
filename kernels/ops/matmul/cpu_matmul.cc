// The five loops of BLIS around a register tile, except that data of the micro-kernel's own type is
// read where it lies: with its strides known, each row is only a displacement from one pointer.

#include "kernels/ops/matmul/cpu_matmul.h"

#include <algorithm>
#include <optional>

#include "kernels/gen/packed_layout.h"
#include "kernels/gen/streaming_tile.h"
#include "kernels/gen/tiled_axis.h"
#include "kernels/gen/work_items.h"
#include "kernels/ops/matmul/data_block.h"
#include "kernels/ops/matmul/row_reader.h"
#include "kernels/ops/matmul/write_back.h"

namespace tiletune {
namespace {

constexpr const char* kRoundedData = "rounded_data";

enum class Packing : uint8_t { kAhead, kEachBlock, kNone };

// In tiles.
struct Area {
  Range rows;
  Range columns;
};

// Where the rows of a cache block lie. Each address is where row 0 and depth 0 would be.
struct DataBlock {
  Address origin;
  Expr stride;
  // For each row, RowReader::StartInPlace. Only the others are in the block.
  std::optional<Address> starts;
};

// What an item needs for one matrix of the batch.
struct Matrices {
  const TiledAxis& rows;
  const TiledAxis& columns;
  Address data;
  std::optional<Expr> zero_point;
  Address weight;
  Destination destination;
  // The item's own scratch memory, for those who need it.
  std::optional<Address> packed_block;
  std::optional<Address> data_block;
  std::optional<Address> row_starts;
  std::optional<Address> packed_data;
  std::optional<Address> tile_sums;
  std::optional<ZeroPointExcess> excess;
};

class CpuMatmul {
 public:
  CpuMatmul(const MatmulProblem& problem, const CpuSchedule& schedule)
      : problem_(problem),
        w_(problem.params),
        rows_(*problem.rows),
        s_(problem.sizes),
        t_(MakeOpenTiling(problem, schedule)),
        m_(t_.micro_kernel),
        data_kernel_(t_.DataKernel()),
        packing_(w_.packs_ahead  ? Packing::kAhead
                 : schedule.pack ? Packing::kEachBlock
                                 : Packing::kNone),
        prefetch_(s_.n.is_fixed() && s_.k.is_fixed() ? schedule.prefetch : Operands()),
        layout_(PackedLayoutOf(w_, t_, packing_ == Packing::kAhead ? w_.k : t_.kc)),
        items_(t_.parts.batch * t_.parts.rows * t_.parts.columns),
        slots_(std::min<int64_t>(items_, problem.target.threads)) {}

  Plan Generate() const {
    Plan plan;
    if (packing_ == Packing::kAhead) {
      plan.temporaries.push_back({kPackedWeight, w_.batch * layout_.MatrixBytes(), true});
      plan.stages.push_back({.kernel = PackKernel(), .is_setup = true});
    }
    if (rounds_ahead()) {
      const Size count = s_.batch * rows_.Elements();
      plan.temporaries.push_back({kRoundedData, count.high() * SizeOf(m_.data)});
      plan.stages.push_back({RoundingKernel(count), slots_ * Min(s_.outputs(), 1), slots_});
    }
    plan.stages.push_back({MatmulKernel(plan.temporaries), items_ * Min(s_.outputs(), 1), slots_});
    return plan;
  }

 private:
  bool rounds_ahead() const { return m_.stored_data == ir::Scalar::kBf16; }

  ir::Kernel RoundingKernel(const Size& count) const {
    Builder b("round");
    const Address data = b.Bind("data", ir::Scalar::kF32);
    const Address rounded = b.Bind(kRoundedData, m_.data);
    const int step = m_.values();
    const auto round = [&](const Expr& at, const Expr& live) {
      b.Store(rounded + at, Cast(LoadVector(data + at, step, live), m_.data), live);
    };
    const Range mine = Share(b, "vector", b.Index(count / step), b.item(), slots_);
    b.For("vector", mine.begin, mine.end, 1, [&](const Expr& i) { round(i * step, step); });
    const Size rest = count % step;
    if (rest != 0) b.If(Equal(b.item(), 0), [&] { round(b.Index(count - rest), b.Index(rest)); });
    return b.Finish();
  }

  ir::Kernel PackKernel() const {
    Builder b("pack");
    const Address weight = b.Bind("weight", m_.given_weight);
    const Address all_packed = b.Bind(kPackedWeight, m_.stored_weight);
    const Range columns{0, t_.columns.tiles()};
    const Range depth{0, w_.k};
    const auto axis = TiledAxis::WithRemainder(b, t_.columns, w_.n, 1);
    b.For("batch", 0, w_.batch, 1, [&](const Expr& batch) {
      const Address packed = all_packed + batch * b.Index(WeightSize());
      PackBlock(b, *axis, weight + batch * (w_.n * w_.k), packed, columns, depth);
      if (!m_.needs_column_sums()) return;
      // Kernels for several m may share this one, so their unroll must have no part in it.
      ForTiles(b, "j", t_.columns, columns, [&](const Tile& j) {
        SumColumns(b, PanelInWeight(b, packed, j), j, depth, m_.values(), ColumnSumsIn(packed));
      });
    });
    return b.Finish();
  }

  ir::Kernel MatmulKernel(std::vector<Temporary>& temporaries) const {
    Builder b("matmul");
    const Address data = b.Bind(rounds_ahead() ? kRoundedData : "data", m_.stored_data);
    const Address weight = packing_ == Packing::kAhead ? b.Bind(kPackedWeight, m_.stored_weight)
                                                       : b.Bind("weight", m_.given_weight);
    const Address out = b.Bind("out", ir::ScalarOf(OutputElement(w_)));
    const std::optional<Expr> zero_point = BindDataZeroPoint(b, w_.dtype);
    const EpilogueWriter epilogue(b, TermOf(w_.epilogue, w_.dtype), Dialect::kCpu);
    const auto row_axis = TiledAxis::Balanced(b, t_.rows, s_.m);
    const auto column_axis =
        TiledAxis::WithRemainder(b, t_.columns, s_.n, t_.panel.columns_per_vector());
    Matrices first{*row_axis, *column_axis, data, zero_point, weight, {epilogue, out, out, 0}};
    BindScratch(b, first, temporaries);

    const Parts& parts = t_.parts;
    const Expr batch_part = b.item() / (parts.rows * parts.columns) % parts.batch;
    const Range batches = Share(b, "batch", b.Index(s_.batch), batch_part, parts.batch);
    const Range rows =
        Share(b, "i", row_axis->tiles(), b.item() / parts.columns % parts.rows, parts.rows);
    const Range columns =
        Share(b, "j", column_axis->tiles(), b.item() % parts.columns, parts.columns);
    b.For("batch", batches.begin, batches.end, 1,
          [&](const Expr& batch) { Multiply(b, Advance(b, first, batch), {rows, columns}); });
    return b.Finish();
  }

  void Multiply(Builder& b, const Matrices& x, const Area& mine) const {
    const int64_t max_rows = CeilDiv(CeilDiv(s_.m.high(), t_.rows.size), t_.parts.rows);
    const int64_t max_columns = CeilDiv(t_.columns.tiles(), t_.parts.columns);
    ForBlocks(b, "jc", mine.columns, max_columns, t_.column_block, [&](const Range& columns) {
      ForDepthBlocks(b, [&](const Range& depth) {
        PrepareWeights(b, x, columns, depth);
        ForBlocks(b, "ic", mine.rows, max_rows, t_.row_block, [&](const Range& rows) {
          const DataBlock block = PrepareData(b, x, rows, depth);
          if (x.packed_data) PackData(b, x, block, rows, depth);
          x.columns.ForTiles(b, "j", columns, [&](const Tile& j) {
            const Panel panel = PanelOf(b, x, j, columns, depth);
            if (t_.streaming != nullptr) return MultiplyOnUnit(b, x, rows, j, panel, depth);
            x.rows.ForTiles(b, "i", rows, [&](const Tile& i) {
              WriteBack(b, problem_, x.destination, x.excess, i, j, depth,
                        SumTile(b, x, block, i, j, panel, mine, {rows, columns}, depth));
            });
          });
        });
      });
    });
  }

  TileSums SumTile(Builder& b, const Matrices& x, const DataBlock& block, const Tile& i,
                   const Tile& j, const Panel& panel, const Area& mine, const Area& cached,
                   const Range& depth) const {
    const auto unroll = static_cast<int>(t_.unroll);
    const DataRows data = RowsOf(b, x, block, i.start, i.size);
    const InOrderLoop* const loop = PipelineTile(m_, t_.pipelining, i.size, panel.shape, unroll);
    if (loop == nullptr)
      return MultiplyTile(b, m_, data, panel, depth, unroll,
                          Prefetchers(b, x, i, j, mine, cached, depth));
    const auto packed =
        x.packed_data ? std::optional(PackedTile(x, i.index, cached.rows, depth)) : std::nullopt;
    return MultiplyTileInOrder(b, m_, *loop, data, t_.pipelining, packed, panel, depth, unroll);
  }

  // The unit takes a tile's height at run time. Its sums are then finished a row at a time.
  void MultiplyOnUnit(Builder& b, const Matrices& x, const Range& tiles, const Tile& j,
                      const Panel& panel, const Range& depth) const {
    const PackedDataShape& packed = *t_.packed_data;
    const int64_t stride = SumsStride();
    const Expr steps =
        b.Let("steps", (depth.end - depth.begin + (packed.depth - 1)) / packed.depth);
    b.For("i", tiles.begin, tiles.end, 1, [&](const Expr& i) {
      const Range rows = RowsOfTile(b, x, i);
      b.If(0 < steps, [&] {
        MultiplyStreaming(b, *t_.streaming,
                          {packed.StepSize() / packed.depth, panel.shape.width(), j.size, stride},
                          t_.rows.size, rows.end - rows.begin, steps,
                          *x.packed_data + (i - tiles.begin) * packed.TileSize(t_.kc),
                          panel.origin + depth.begin * panel.depth_stride, *x.tile_sums);
      });
      b.For("row", rows.begin, rows.end, 1, [&](const Expr& row) {
        const Address first = b.Let("sums", *x.tile_sums + (row - rows.begin) * stride);
        TileSums sums(1);
        for (int column = 0; column < j.size; column += m_.lanes) {
          const Expr summed = LoadVector(first + column, m_.lanes, m_.lanes);
          sums[0].push_back(
              s_.k.low() > 0 ? summed : Select(0 < steps, summed, ir::Splat(0, summed.type())));
        }
        WriteBack(b, problem_, x.destination, x.excess, {i, row, 1, false}, j, depth, sums);
      });
    });
  }

  int64_t SumsStride() const { return RoundUp(t_.columns.size, kLineBytes / SizeOf(m_.sum)); }

  Range RowsOfTile(Builder& b, const Matrices& x, const Expr& tile) const {
    return {b.Let("first_row", x.rows.Start(tile)),
            b.Let("end_row", Min(x.rows.Start(tile + 1), b.Index(s_.m)))};
  }

  // Where its depth 0 would lie.
  Address PackedTile(const Matrices& x, const Expr& tile, const Range& tiles,
                     const Range& depth) const {
    const PackedDataShape& shape = *t_.packed_data;
    return *x.packed_data + ((tile - tiles.begin) * shape.TileSize(t_.kc) -
                             depth.begin / shape.depth * shape.StepSize());
  }

  void PackData(Builder& b, const Matrices& x, const DataBlock& block, const Range& tiles,
                const Range& depth) const {
    const PackedDataShape& shape = *t_.packed_data;
    b.For("i", tiles.begin, tiles.end, 1, [&](const Expr& i) {
      const Range rows = RowsOfTile(b, x, i);
      b.For("row", rows.begin, rows.end, shape.rows_in_vector(), [&](const Expr& row) {
        PackRows(b, shape, RowsOf(b, x, block, row, shape.rows_in_vector(), rows.end - row), depth,
                 PackedTile(x, i, tiles, depth) + (row - rows.begin) * shape.depth);
      });
    });
  }

  // Even with no depth there is one block, which writes the zeros.
  void ForDepthBlocks(Builder& b, const std::function<void(const Range&)>& body) const {
    if (s_.k.low() > 0) return ForBlocks(b, "pc", {0, b.Index(s_.k)}, s_.k.high(), t_.kc, body);
    b.For("pc", 0, b.Index(Max(s_.k, 1)), t_.kc, [&](const Expr& begin) {
      body({begin, b.Let("pc_end", Min(begin + t_.kc, b.Index(s_.k)))});
    });
  }

  // What was not done ahead.
  void PrepareWeights(Builder& b, const Matrices& x, const Range& columns,
                      const Range& depth) const {
    if (x.packed_block) PackBlock(b, x.columns, x.weight, *x.packed_block, columns, depth);
    if (!x.excess || packing_ == Packing::kAhead) return;
    ForTiles(b, "j", t_.columns, columns, [&](const Tile& j) {
      SumColumns(b, PanelOf(b, x, j, columns, depth), j, depth, static_cast<int>(t_.unroll),
                 x.excess->column_sums);
    });
  }

  DataBlock PrepareData(Builder& b, const Matrices& x, const Range& tiles,
                        const Range& depth) const {
    if (!x.data_block) return {x.data, b.Index(s_.k)};
    const Range rows{b.Let("first_row", x.rows.Start(tiles.begin)),
                     Min(x.rows.Start(tiles.end), b.Index(s_.m))};
    const int64_t stride = DataBlockStride(rows_, data_kernel_, t_.kc);
    DataBlock block{b.Let("block", *x.data_block + (0 - rows.begin * stride - depth.begin)),
                    stride};
    if (x.row_starts) block.starts = b.Let("starts", *x.row_starts + (0 - rows.begin));
    const RowCopier copier(b, data_kernel_, x.data, x.zero_point);
    b.For("row", rows.begin, rows.end, 1, [&](const Expr& row) {
      const Expr start = b.Let("start", block.starts ? rows_.StartInPlace(b, row) : -1);
      if (block.starts) b.Store(*block.starts + row, Cast(start, ir::Scalar::kI64), 1);
      b.If(start < 0, [&] { rows_.CopyRow(b, copier, row, depth, block.origin + row * stride); });
    });
    return block;
  }

  // If only `live` of them exist, the others repeat the last.
  DataRows RowsOf(Builder& b, const Matrices& x, const DataBlock& block, const Expr& first_row,
                  int count, const std::optional<Expr>& live = std::nullopt) const {
    const Address first = b.Let("rows", block.origin + first_row * block.stride);
    const int64_t length = rows_.CopyLength(data_kernel_);
    const auto locate = [=, &b, this](const Expr& run) {
      const auto nth = [&](int row) { return live ? Min(row, *live - 1) : Expr(row); };
      std::vector<Address> rows;
      for (int row = 0; row < count; ++row) rows.push_back(first + block.stride * nth(row));
      if (!block.starts) return rows;
      const Expr skipped = b.Let("skipped", run / length * b.Index(*rows_.RunStride()) - run);
      for (int row = 0; row < count; ++row) {
        const Expr start =
            b.Let("start",
                  Cast(LoadVector(*block.starts + first_row + nth(row), 1, 1), ir::Scalar::kIndex));
        rows[row] = b.Choose("row", start < 0, rows[row], x.data + start + skipped);
      }
      return rows;
    };
    return {count, s_.k, locate, block.starts ? std::optional(length) : std::nullopt};
  }

  void SumColumns(Builder& b, const Panel& panel, const Tile& j, const Range& depth, int unroll,
                  const Address& to) const {
    const DataRows ones{1, w_.k};
    AddColumnSums(b, to, j, depth, MultiplyTile(b, m_, ones, panel, depth, unroll, {})[0]);
  }

  std::vector<Prefetcher> Prefetchers(Builder& b, const Matrices& x, const Tile& i, const Tile& j,
                                      const Area& mine, const Area& block,
                                      const Range& depth) const {
    std::vector<Prefetcher> prefetchers;
    if (prefetch_.weight) {
      prefetchers.emplace_back(b, NextWeights(x.weight, j, mine, depth), i.index - mine.rows.begin,
                               CeilDiv(t_.rows.tiles(), t_.parts.rows), depth.begin, t_.kc);
    }
    if (prefetch_.data && !rows_.is_gathered()) {
      prefetchers.emplace_back(b, NextRows(x, i, mine, block, depth), j.index - block.columns.begin,
                               t_.column_block, depth.begin, t_.kc);
    }
    return prefetchers;
  }

  Expr NextDepth(const Range& depth) const { return Select(depth.end < w_.k, depth.end, 0); }

  // What will take this row tile's place in the next block. After the last come the first again.
  Region NextRows(const Matrices& x, const Tile& i, const Area& mine, const Area& block,
                  const Range& depth) const {
    const Expr below = i.index + t_.row_block;
    const Expr again = i.index - block.rows.begin + mine.rows.begin;
    const Expr start = Select(below < mine.rows.end, x.rows.Start(below) * w_.k + depth.begin,
                              x.rows.Start(again) * w_.k + NextDepth(depth));
    return {x.data + start, t_.rows.size, t_.kc, w_.k};
  }

  // The same for this panel, which stands in for itself where the item has no more.
  Region NextWeights(const Address& weight, const Tile& j, const Area& mine,
                     const Range& depth) const {
    const Expr beside = j.index + Select(depth.end < w_.k, 0, t_.column_block);
    const Expr tile = Select(beside < mine.columns.end, beside, j.index);
    const Expr k = Select(beside < mine.columns.end, NextDepth(depth), depth.begin);
    const int64_t width = t_.panel.width();
    const int64_t columns = t_.columns.size;
    if (packing_ == Packing::kAhead) {
      return {weight + tile * layout_.PanelSize() + k * width, t_.kc, width, width};
    }
    if (w_.layout == Layout::kNK) {
      return {weight + tile * (columns * w_.k) + k, columns, t_.kc, w_.k};
    }
    return {weight + k * w_.n + tile * columns, t_.kc, columns, w_.n};
  }

  void PackBlock(Builder& b, const TiledAxis& axis, const Address& weight, const Address& block,
                 const Range& columns, const Range& depth) const {
    axis.ForTiles(b, "j", columns, [&](const Tile& j) {
      Pack(b, problem_, weight, j, depth, PanelInBlock(b, block, j, columns, depth));
    });
  }

  PanelShape ShapeOf(const Tile& j) const { return j.is_edge ? t_.edge_panel : t_.panel; }

  // In a packed block that starts at the first of `columns` and of `depth`.
  Panel PanelInBlock(Builder& b, const Address& block, const Tile& j, const Range& columns,
                     const Range& depth) const {
    const Expr start = (j.index - columns.begin) * layout_.PanelSize() + j.within * layout_.depth;
    return Panel::Packed(ShapeOf(j),
                         b.Let("panel", block + (start - depth.begin * ShapeOf(j).width())));
  }

  Panel PanelInWeight(Builder& b, const Address& weight, const Tile& j) const {
    if (packing_ == Packing::kNone) return Panel::InPlace(b, ShapeOf(j), problem_, weight, j);
    return PanelInBlock(b, weight, j, {0, t_.columns.tiles()}, {0, w_.k});
  }

  Panel PanelOf(Builder& b, const Matrices& x, const Tile& j, const Range& columns,
                const Range& depth) const {
    return x.packed_block ? PanelInBlock(b, *x.packed_block, j, columns, depth)
                          : PanelInWeight(b, x.weight, j);
  }

  void BindScratch(Builder& b, Matrices& x, std::vector<Temporary>& temporaries) const {
    const auto for_each_slot =
        std::bind_front(BindForSlot, std::ref(b), std::ref(temporaries), slots_);
    if (packing_ == Packing::kEachBlock) {
      x.packed_block =
          for_each_slot("packed_block", m_.stored_weight, layout_.Size(t_.column_block));
    }
    if (NeedsDataBlock(problem_, data_kernel_)) {
      x.data_block =
          for_each_slot("data_block", data_kernel_.data,
                        t_.row_block * t_.rows.size * DataBlockStride(rows_, data_kernel_, t_.kc));
    }
    if (t_.packed_data) {
      x.packed_data =
          for_each_slot("packed_data", data_kernel_.data,
                        RoundUp(t_.row_block * t_.packed_data->TileSize(t_.kc), kLineBytes));
    }
    if (t_.streaming != nullptr)
      x.tile_sums = for_each_slot("tile_sums", m_.sum, t_.rows.size * SumsStride());
    if (t_.reads_in_place)
      x.row_starts = for_each_slot("row_starts", ir::Scalar::kI64,
                                   RoundUp(t_.row_block * t_.rows.size, kLineBytes / 8));
    if (m_.needs_column_sums()) {
      x.excess = {b.Let("zero_point", ConvertZeroPoint(m_, *x.zero_point)),
                  packing_ == Packing::kAhead
                      ? ColumnSumsIn(x.weight)
                      : for_each_slot("column_sums", ir::Scalar::kI8, layout_.column_sum_bytes)};
    }
    if (t_.kc < s_.k.high() && !SumsFitOutput(w_)) {
      x.destination.partial_sums =
          b.Bind(temporaries.emplace_back(PartialSums(problem_)).name, WholeSumType(w_));
    }
  }

  Matrices Advance(Builder& b, Matrices x, const Expr& batch) const {
    x.data = x.data + batch * b.Index(rows_.Elements());
    x.weight = x.weight + batch * b.Index(WeightSize());
    x.destination.start = batch * b.Index(s_.m * s_.n);
    if (x.excess && packing_ == Packing::kAhead) x.excess->column_sums = ColumnSumsIn(x.weight);
    return x;
  }

  // They follow the panels of a matrix that is packed ahead.
  Address ColumnSumsIn(const Address& packed) const {
    return packed + layout_.Size(t_.columns.tiles());
  }

  // Of one matrix, as the matmul kernel gets it.
  Size WeightSize() const {
    if (packing_ != Packing::kAhead) return s_.weight_stride;
    return layout_.Size(t_.columns.tiles()) + layout_.column_sum_bytes;
  }

  const MatmulProblem& problem_;
  const MatmulParams& w_;
  const RowReader& rows_;
  const MatmulSizes& s_;
  const Tiling t_;
  const MicroKernel& m_;
  const MicroKernel data_kernel_;
  const Packing packing_;
  const Operands prefetch_;
  const PackedLayout layout_;
  const int64_t items_;
  const int64_t slots_;
};

}  // namespace

Plan GenerateCpuMatmul(const MatmulProblem& problem, const CpuSchedule& schedule) {
  return CpuMatmul(problem, schedule).Generate();
}

}  // namespace tiletune
