// An item is a workgroup, which makes one tile of the output. Each of its threads sums a register
// tile, over all of K or over a share of it.

#include "kernels/ops/matmul/gpu_matmul.h"

#include <numeric>
#include <variant>

#include "common/arithmetic.h"
#include "kernels/gen/epilogue.h"
#include "kernels/gen/packing.h"
#include "kernels/ops/matmul/blocks/gpu_blocks.h"
#include "kernels/ops/matmul/gpu_tile.h"
#include "kernels/ops/matmul/row_reader.h"

namespace tiletune {
namespace {

// The start of a workgroup's tile.
struct Corner {
  Expr batch;
  Expr row;
  Expr column;
};

using Weights = std::variant<Address, BlockWeights>;

struct Destination {
  const EpilogueWriter& epilogue;
  Address out;
  Address partial_sums;
};

// Whether an index within some tile is also within the extent.
Expr Exists(Builder& b, const Expr& index, const Spread& tile, const Size& extent) {
  return extent % tile.size() == 0 ? ir::Splat(1, ir::kBool) : index < b.Index(extent);
}

class GpuMatmul {
 public:
  GpuMatmul(const MatmulProblem& problem, const GpuSchedule& schedule)
      : problem_(problem),
        w_(problem.params),
        s_(problem.sizes),
        rows_(*problem.rows),
        t_(MakeOpenTiling(problem, schedule)),
        m_(t_.micro_kernel),
        depth_(GpuDepth(problem)),
        row_tiles_(CeilDiv(s_.m, t_.rows.size())),
        column_tiles_(CeilDiv(s_.n, t_.columns.size())),
        packed_name_(w_.packs_ahead ? kPackedWeight : "packed_block") {}

  Plan Generate() const {
    Plan plan;
    if (t_.pack) {
      plan.temporaries.push_back({packed_name_, PackedBytes(w_, t_), w_.packs_ahead});
      plan.stages.push_back(w_.dtype.has_blocks()
                                ? PackBlocksStage(BlockLayoutOf(w_, t_), kLeastWorkgroup)
                                : PackStage());
    }
    if (w_.dtype.quantises_data) {
      plan.temporaries.push_back(QuantisedData(problem_));
      plan.stages.push_back(QuantiseStage(problem_, t_));
    }
    if (NeedsPartialSums()) plan.temporaries.push_back(PartialSums(problem_));
    plan.stages.push_back({.kernel = MatmulKernel(),
                           .items = s_.batch * row_tiles_ * column_tiles_,
                           .passes = t_.passes});
    return plan;
  }

 private:
  // Each thread packs one patch. They are cut short enough to tile a panel exactly.
  Stage PackStage() const {
    const PanelShape shape{t_.columns.size(), t_.weight.depth_lanes, t_.weight.lanes()};
    const bool is_nk = w_.layout == Layout::kNK;
    const auto length =
        static_cast<int>(std::gcd(shape.lanes, is_nk ? PackedDepth(w_, t_) : shape.columns));
    const int columns = is_nk ? shape.columns_per_vector() : length;
    const int depth = is_nk ? length : shape.group;
    const VectorLayout from = WeightInPlace(problem_, columns, depth);
    const int64_t across = shape.columns / columns;
    const int64_t down = PackedDepth(w_, t_) / depth;
    const int64_t patches = w_.batch * t_.column_tiles * down * across;

    Builder b("pack", kLeastWorkgroup);
    const Address weight = Bind(b, "weight", from, m_.given_weight);
    const Address packed = Bind(b, packed_name_, t_.weight, m_.stored_weight);
    const Expr patch = b.Let("patch", b.item() * kLeastWorkgroup + b.slot());
    b.If(Below(patch, RoundUp(patches, kLeastWorkgroup), patches), [&] {
      const Expr panel = b.Let("panel", patch / (down * across));
      const Corner corner{panel / t_.column_tiles, 0, panel % t_.column_tiles * shape.columns};
      const Expr column = b.Let("column", patch % across * columns);
      const Expr k = b.Let("k", patch / across % down * depth);
      std::vector<Expr> outers;
      for (int i = 0; i < columns; ++i) outers.push_back(column + i);
      const Fragment values = FragmentReader(b, "w", WeightPanel(b, weight, from, corner), outers)
                                  .Read(b, k, depth, depth_ % depth != 0);
      const auto read = [&](int row) {
        return b.Let("row", ir::Gather(shape.lanes, [&](int lane) {
                       return is_nk ? values[row][lane % length] : values[lane % length][row];
                     }));
      };
      PackPatch(b, {is_nk, length, read}, shape,
                PackedPanel(b, packed, corner).Start(b, column) + k * shape.columns);
    });
    return {.kernel = b.Finish(),
            .items = CeilDiv(patches, kLeastWorkgroup),
            .is_setup = w_.packs_ahead};
  }

  ir::Kernel MatmulKernel() const {
    Builder b("matmul", t_.threads());
    const Address data = Bind(b, w_.dtype.quantises_data ? QuantisedData(problem_).name : "data",
                              t_.data, m_.stored_data);
    const Weights weight = BindWeight(b);
    const Address out = b.Bind("out", ir::ScalarOf(OutputElement(w_)));
    const std::optional<Expr> zero_point = BindDataZeroPoint(b, w_.dtype);
    const EpilogueWriter epilogue(b, TermOf(w_.epilogue, w_.dtype), Dialect::kShader);
    const Destination to{
        epilogue, out,
        NeedsPartialSums() ? b.Bind(PartialSums(problem_).name, WholeSumType(w_)) : out};

    const Corner corner{
        b.Let("batch", b.item() / b.Index(row_tiles_ * column_tiles_) % b.Index(s_.batch)),
        b.Let("first_row",
              b.item() / b.Index(column_tiles_) % b.Index(row_tiles_) * t_.rows.size()),
        b.Let("first_column", b.item() % b.Index(column_tiles_) * t_.columns.size())};
    const ThreadShare share = ShareOfThread(b, t_);
    const GpuPanel rows = DataPanel(b, data, corner, zero_point);
    const std::variant<GpuPanel, BlockWeights> columns = ColumnsOf(b, weight, corner);
    const Expr begin = b.Let("k_begin", t_.passes == 1 ? 0 : b.pass() * t_.pass_depth);
    const Range depth{begin, b.Let("k_end", Min(begin + t_.pass_depth, b.Index(depth_)))};
    // There are passes enough for the greatest depth.
    const bool has_spare_passes = !depth_.is_fixed() && t_.passes > 1;
    const Expr is_needed =
        has_spare_passes ? begin < b.Index(Max(depth_, 1)) : ir::Splat(1, ir::kBool);
    const Range walked =
        has_spare_passes ? Range{begin, Select(is_needed, depth.end, begin)} : depth;
    const Accumulators sums =
        w_.dtype.has_blocks()
            ? MultiplyBlocks(b, w_, t_, share, rows, std::get<BlockWeights>(columns), walked)
            : MultiplyPanels(b, t_, share, rows, std::get<GpuPanel>(columns), walked, zero_point);
    b.If(is_needed,
         [&] { b.If(share.part < 1, [&] { WriteBack(b, to, corner, share, depth, sums); }); });
    return b.Finish();
  }

  // Partial sums wait in memory, and the epilogue runs once, in the last pass.
  void WriteBack(Builder& b, const Destination& to, const Corner& corner, const ThreadShare& share,
                 const Range& depth, const Accumulators& sums) const {
    const int lanes = sums[0][0].type.lanes;
    // The columns that are neighbours both among the sums and, aligned, in memory.
    const auto run = static_cast<int>(std::gcd<int64_t>(t_.weight.outer_lanes, ContentOf(s_.n)));
    const Expr n = b.Index(s_.n);

    const auto write_vector = [&](ir::Register sum, const Expr& row_start, size_t first) {
      const auto column = [&](int lane) { return corner.column + share.columns[first + lane]; };
      const auto is_inside = [&](int lane) { return Exists(b, column(lane), t_.columns, s_.n); };
      const auto by_column = [&](const Address& start) {
        std::vector<Expr> runs;
        for (int lane = 0; lane < lanes; lane += run) {
          const Expr values = LoadWide(start + column(lane), run, run);
          runs.push_back(
              b.Let("run", Select(is_inside(lane), values, ir::Splat(0, values.type()))));
        }
        return ir::Gather(lanes, [&](int lane) { return Slice(runs[lane / run], lane % run, 1); });
      };
      const auto read = [&](const Address& start, Indexing indexing) {
        if (indexing != Indexing::kByRow)
          return by_column(indexing == Indexing::kByColumn ? start : start + row_start);
        return Broadcast(b.Let("of_row", LoadWide(start + row_start / n, 1, 1)), lanes);
      };
      const auto store = [&](const ir::Register& from, const Address& start) {
        for (int lane = 0; lane < lanes; lane += run) {
          const Expr values = Cast(Slice(from.Get(), lane, run), start.buffer.element);
          b.If(is_inside(lane), [&] { b.Store(start + row_start + column(lane), values, run); });
        }
      };

      if (sum.type.scalar != WholeSumType(w_))
        sum = b.Declare("whole", Cast(sum.Get(), WholeSumType(w_)));
      b.If(0 < depth.begin,
           [&] { b.Set(sum, sum.Get() + read(to.partial_sums, Indexing::kByElement)); });

      // The epilogue may make reals of integers, or integers of reals.
      const ir::Type type{IsReal(OutputElement(w_)) ? ir::Scalar::kF32 : ir::Scalar::kI32, lanes};
      const ir::Register result = type == sum.type ? sum : b.Declare("result", ir::Splat(0, type));
      const Expr is_last =
          depth_.is_fixed() ? depth_.fixed() - 1 < depth.end : Equal(depth.end, b.Index(depth_));
      if (!to.epilogue.is_empty())
        b.If(is_last, [&] { b.Set(result, to.epilogue.Apply(b, sum.Get(), read)); });
      if (!NeedsPartialSums()) return store(result, to.out);
      b.If(is_last, [&] { store(result, to.out); });
      b.If(depth.end < b.Index(depth_), [&] { store(sum, to.partial_sums); });
    };
    for (size_t i = 0; i < sums.size(); ++i) {
      const Expr row = corner.row + share.rows[i];
      b.If(Exists(b, row, t_.rows, s_.m), [&] {
        const Expr row_start = b.Let("row_start", (corner.batch * b.Index(s_.m) + row) * n);
        for (size_t v = 0; v < sums[i].size(); ++v) write_vector(sums[i][v], row_start, v * lanes);
      });
    }
  }

  bool NeedsPartialSums() const { return t_.passes > 1 && !SumsFitOutput(w_); }

  // Integers are bound as words, unless those have to be gathered.
  Address Bind(Builder& b, const std::string& name, const VectorLayout& layout,
               ir::Scalar stored) const {
    return b.Bind(name, m_.depth > 1 && layout.loose_bytes == 0 ? m_.sum : stored);
  }

  Weights BindWeight(Builder& b) const {
    if (w_.dtype.has_blocks()) return BlockWeights(b, BlockLayoutOf(w_, t_));
    return t_.pack ? Bind(b, packed_name_, t_.weight, m_.stored_weight)
                   : Bind(b, "weight", t_.weight, m_.given_weight);
  }

  // Those of one workgroup.
  std::variant<GpuPanel, BlockWeights> ColumnsOf(Builder& b, const Weights& all,
                                                 const Corner& corner) const {
    if (const auto* blocks = std::get_if<BlockWeights>(&all))
      return blocks->Record(b, corner.column / t_.columns.size() * BlockCount(w_));
    const auto& weight = std::get<Address>(all);
    return t_.pack ? PackedPanel(b, weight, corner) : WeightPanel(b, weight, t_.weight, corner);
  }

  GpuPanel DataPanel(Builder& b, const Address& data, const Corner& corner,
                     const std::optional<Expr>& zero_point) const {
    if (w_.dtype.quantises_data)
      return InPlace(b, QuantisedDataLayout(w_), data, 0, 0, corner.row, t_.rows, s_.m);
    GpuPanel panel =
        InPlace(b, t_.data, data, corner.batch, s_.m * s_.k, corner.row, t_.rows, s_.m);
    if (!rows_.is_gathered()) return panel;
    const int64_t unit = data.buffer.element == ir::Scalar::kI32 ? kBytesInWord : 1;
    panel.origin = data + corner.batch * b.Index(rows_.Elements() / unit);
    panel.gather = rows_.GatherOnGpu(
        corner.row, zero_point ? InEachByte(b, *zero_point) : ir::Splat(0, {m_.sum}));
    return panel;
  }

  GpuPanel WeightPanel(Builder& b, const Address& weight, const VectorLayout& layout,
                       const Corner& corner) const {
    return InPlace(b, layout, weight, corner.batch, s_.weight_stride, corner.column, t_.columns,
                   s_.n);
  }

  GpuPanel InPlace(Builder& b, const VectorLayout& layout, const Address& start, const Expr& batch,
                   const Size& batch_stride, const Expr& first, const Spread& tile,
                   const Size& extent) const {
    const int64_t unit = m_.depth > 1 && layout.loose_bytes == 0 ? kBytesInWord : 1;
    const Address matrix = start + batch * b.Index(batch_stride / unit);
    GpuPanel panel{.layout = layout,
                   .origin = b.Let("panel", matrix + first * b.Index(layout.outer_stride)),
                   .depth = depth_,
                   .type = m_.sum,
                   .precision = m_.rounds() ? m_.stored_weight : m_.sum};
    if (extent % tile.size() != 0) {
      panel.last_outer = b.Let("last", b.Index(extent - layout.outer_lanes) - first);
    }
    return panel;
  }

  // The panels lie one after another, all as wide as a tile.
  GpuPanel PackedPanel(Builder& b, const Address& packed, const Corner& corner) const {
    const Expr column = corner.batch * (t_.column_tiles * t_.columns.size()) + corner.column;
    return {.layout = t_.weight,
            .origin = b.Let("panel", packed + column * PackedDepth(w_, t_)),
            .depth = PackedDepth(w_, t_),
            .type = m_.sum};
  }

  const MatmulProblem& problem_;
  const MatmulParams& w_;
  const MatmulSizes& s_;
  const RowReader& rows_;
  const GpuTiling t_;
  const MicroKernel& m_;
  const Size depth_;
  const Size row_tiles_;
  const Size column_tiles_;
  const std::string packed_name_;
};

}  // namespace

Plan GenerateGpuMatmul(const MatmulProblem& problem, const GpuSchedule& schedule) {
  return GpuMatmul(problem, schedule).Generate();
}

}  // namespace tiletune
