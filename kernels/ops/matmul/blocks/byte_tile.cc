#include "kernels/ops/matmul/blocks/byte_tile.h"

#include "kernels/gen/outer_product.h"
#include "kernels/ops/matmul/blocks/quantised_data.h"

namespace tiletune {
namespace {

using enum ir::Scalar;

// The depth of one turn of the inner loop. Pairs of products of nibbles can be summed in 16 bits
// for just so long.
constexpr int kTurnDepth = 32;
// LLVM cuts these into the processor's own vectors.
constexpr int kQuantisedLanes = 16;

int64_t PaddedRows(const BlockTiling& t) { return RoundUp(t.rows.size, t.rows_in_vector()); }

// In words, within a record of rows.
int64_t CorrectionsAt(const BlockTiling& t) { return PaddedRows(t) * t.rows_in_vector(); }
int64_t CodesAt(const BlockTiling& t) {
  return RoundUp(CorrectionsAt(t) * (NeedsCorrection(t.layout) ? 2 : 1), 4);
}
int64_t WordsOfRow(const BlockTiling& t) { return t.layout.format.block / 4; }
int64_t WordsOfRecord(const BlockTiling& t) { return CodesAt(t) + PaddedRows(t) * WordsOfRow(t); }

int StepDepth(const BlockTiling& t) { return 4 * t.layout.group; }
int VectorsIn(const BlockTiling& t, const Strip& strip) {
  return static_cast<int>(CeilDiv(strip.columns, t.columns_in_vector()));
}

void ForTurns(Builder& b, const BlockTiling& t,
              const std::function<void(const Expr& depth, int steps)>& body) {
  const int block = t.layout.format.block;
  b.For("turn", 0, block, kTurnDepth,
        [&](const Expr& depth) { body(depth, std::min(block, kTurnDepth) / StepDepth(t)); });
}

// In words.
Address ExpandedAt(const BlockTiling& t, const Strip& strip, const Expr& block, const Expr& depth,
                   int step, int vector) {
  return *strip.expanded + (block * WordsOfRow(t) + depth / 4) * t.layout.width +
         (int64_t{step} * t.layout.width * t.layout.group + int64_t{vector} * t.micro_kernel.lanes);
}

Expr Unpack(const BlockTiling& t, const BlockWeights& record, const Expr& depth, int step,
            int vector) {
  return record.Deeper(depth).Bytes(step, int64_t{vector} * t.columns_in_vector(),
                                    t.micro_kernel.lanes, Dialect::kCpu);
}

// One block of a tile.
class ByteBlock {
 public:
  ByteBlock(Builder& b, const BlockTiling& t, const QuantisedRows& data, const Strip& strip,
            const Expr& block)
      : b_(b),
        t_(t),
        m_(t.micro_kernel),
        strip_(strip),
        block_(block),
        data_(b.Let("rows", data.Record(block))),
        weights_(strip.weights.Record(b, block)) {}

  void AddTo(const Accumulators& totals, bool is_lone_row) const {
    const auto lines = std::ssize(totals);
    const int vectors = VectorsIn(t_, strip_);
    const Accumulators sums = DeclareAccumulators(b_, lines, vectors, {kI32, m_.lanes}, 1);
    // Where the sums start from them, the corrections cost no addition.
    if (!m_.is_for_nibbles) Correct(sums);
    ForTurns(b_, t_, [&](const Expr& depth, int steps) {
      if (!m_.is_for_nibbles) return AddSteps(sums, depth, steps);
      const Accumulators pairs = DeclareAccumulators(b_, lines, vectors, {kI16, 2 * m_.lanes}, 2);
      AddSteps(pairs, depth, steps);
      ForEach(sums, [&](int line, int v) {
        const Expr ones = ir::Splat(1, pairs[line][v].type);
        b_.Set(sums[line][v], Dot(pairs[line][v].Get(), ones, sums[line][v].Get()));
      });
    });
    if (m_.is_for_nibbles) Correct(sums);

    is_lone_row ? ScaleLoneRow(sums[0], totals[0]) : Scale(sums, totals);
  }

 private:
  static void ForEach(const Accumulators& sums, const std::function<void(int line, int v)>& visit) {
    for (int line = 0; line < std::ssize(sums); ++line) {
      for (int v = 0; v < std::ssize(sums[line]); ++v) visit(line, v);
    }
  }

  void Scale(const Accumulators& sums, const Accumulators& totals) const {
    std::vector<Lazy> scales;
    for (int v = 0; v < std::ssize(sums[0]); ++v) {
      const Expr scale = ByColumn(&BlockWeights::Scales, v);
      scales.emplace_back("scale", Excess(v) == 1 ? scale : scale * ir::Splat(1.0F / 16, m_.lanes));
    }
    std::vector<Lazy> of_rows = ByRow("of_row", 0, std::ssize(sums));
    ForEach(sums, [&](int line, int v) {
      const Expr scaled = Cast(sums[line][v].Get(), kF32) * scales[v].Get(b_);
      b_.Set(totals[line][v],
             Fma(scaled, Bitcast(of_rows[line].Get(b_), kF32), totals[line][v].Get()));
    });
  }

  // Half of each vector of sums is for a row that does not exist, and is dropped first.
  void ScaleLoneRow(const std::vector<ir::Register>& sums,
                    const std::vector<ir::Register>& totals) const {
    const Expr of_row =
        b_.Let("of_row", Broadcast(Bitcast(LoadVector(data_, 1, 1), kF32), m_.lanes));
    for (int64_t v = 0; const Expr& sum : TakeRowOfPair(GetEach(sums), 0)) {
      const Expr scaled = Cast(sum, kF32) * weights_.Scales(v * m_.lanes, m_.lanes);
      b_.Set(totals[v], Fma(scaled, of_row, totals[v].Get()));
      ++v;
    }
  }

  // Of a vector's gain, over that which the data's scale has taken off.
  int Excess(int vector) const {
    return t_.layout.Gain(int64_t{vector} * t_.columns_in_vector()) / t_.layout.Gain(0);
  }

  // These two give each lane of a vector of sums what goes with it.
  Expr ByColumn(Expr (BlockWeights::*load)(const Expr&, int) const, int vector) const {
    const int columns = t_.columns_in_vector();
    const int first = vector * columns;
    return ir::Shuffle({(weights_.*load)(first - first % m_.lanes, m_.lanes)}, m_.lanes,
                       [&](int lane) { return first % m_.lanes + lane % columns; });
  }

  std::vector<Lazy> ByRow(const char* name, int64_t start, int64_t lines) const {
    const int words = t_.rows_in_vector() * t_.rows_in_vector();
    std::vector<Lazy> vectors;
    for (int64_t line = 0; line < lines; ++line) {
      vectors.emplace_back(
          name, ir::Shuffle({LoadVector(data_ + (start + line * words), words, words)}, m_.lanes,
                            [&](int lane) { return lane % words; }));
    }
    return vectors;
  }

  void Correct(const Accumulators& sums) const {
    if (!NeedsCorrection(t_.layout)) return;
    std::vector<Lazy> corrections = ByRow("correction", CorrectionsAt(t_), std::ssize(sums));
    std::vector<Lazy> zeros;
    for (int v = 0; weights_.zero_points && v < std::ssize(sums[0]); ++v)
      zeros.emplace_back("zero", ByColumn(&BlockWeights::ZeroPoints, v));
    ForEach(sums, [&](int line, int v) {
      Expr amount = corrections[line].Get(b_);
      if (!zeros.empty()) amount = amount * zeros[v].Get(b_);
      b_.Set(sums[line][v], sums[line][v].Get() + (amount << (Excess(v) == 1 ? 0 : 4)));
    });
  }

  void AddSteps(const Accumulators& sums, const Expr& depth, int steps) const {
    const int rows = t_.rows_in_vector();
    // The words of data that one step takes, and that one load brings.
    const int taken = rows * t_.layout.group;
    const int loaded = m_.by_lane() ? m_.lanes : 1;
    std::vector<Lazy> lines;
    for (int step = 0; step < steps; ++step) {
      const int word = step * taken;
      if (word % loaded == 0) {
        lines.clear();
        for (int64_t line = 0; line < std::ssize(sums); ++line) {
          const Address from =
              data_ + depth / 4 * rows + (CodesAt(t_) + line * rows * WordsOfRow(t_) + word);
          lines.emplace_back(fmt::format("a{}", line), LoadVector(from, loaded, loaded));
        }
      }
      std::vector<Lazy> weights;
      for (int v = 0; v < std::ssize(sums[0]); ++v) {
        const Expr words = t_.expands ? LoadVector(ExpandedAt(t_, strip_, block_, depth, step, v),
                                                   m_.lanes, m_.lanes)
                                      : Unpack(t_, weights_, depth, step, v);
        weights.emplace_back(fmt::format("w{}", v), Bitcast(words, m_.weight));
      }
      const auto repeat = [&](size_t line) {
        return Bitcast(ir::Shuffle({lines[line].Get(b_)}, m_.lanes,
                                   [&](int lane) { return word % loaded + lane % taken; }),
                       kI8);
      };
      AddOuterProduct(b_, rows == 2 ? m_.multiply_add_row_pair : m_.multiply_add, sums,
                      !m_.by_lane() && sums.size() >= weights.size(), repeat, weights);
    }
  }

  Builder& b_;
  const BlockTiling& t_;
  const MicroKernel& m_;
  const Strip& strip_;
  const Expr block_;
  const Address data_;
  const BlockWeights weights_;
};

}  // namespace

int64_t QuantisedRows::WordsOfTile(const BlockTiling& t) {
  return t.layout.blocks * WordsOfRecord(t);
}

Address QuantisedRows::Record(const Expr& block) const {
  return start_ + block * WordsOfRecord(t_);
}

void QuantisedRows::Fill(Builder& b, const MatmulParams& w, const Expr& row,
                         const Address& data) const {
  const int rows = t_.rows_in_vector();
  const Expr codes_at =
      b.Let("codes_at", row / rows * (rows * WordsOfRow(t_)) + row % rows * 2 + CodesAt(t_));
  ForEachBlock(b, w, {0, t_.layout.blocks}, [&](const Expr& block, int values) {
    const QuantisedBlock quantised = QuantiseBlock(b, t_.layout, kQuantisedLanes, [&](int first) {
      if (first >= values) return ir::Splat(0, kQuantisedLanes);
      return LoadVector(data + block * t_.layout.format.block + first, kQuantisedLanes,
                        std::min(values - first, kQuantisedLanes));
    });
    const Address record = b.Let("record", Record(block));
    b.Store(record + row * rows, Broadcast(Bitcast(quantised.scale, kI32), rows), rows);
    if (NeedsCorrection(t_.layout))
      b.Store(record + row * rows + CorrectionsAt(t_), Broadcast(quantised.correction, rows), rows);
    const int run = 4 / rows;
    for (int64_t at = 0; const Expr& codes : quantised.codes) {
      const Expr words = b.Let("words", Bitcast(codes, kI32));
      for (int first = 0; first < 4; first += run, at += 4)
        b.Store(record + codes_at + at, Slice(words, first, run), run);
    }
  });
}

void ExpandToBytes(Builder& b, const BlockTiling& t, const Strip& strip) {
  b.For("block", strip.blocks.begin, strip.blocks.end, 1, [&](const Expr& block) {
    const BlockWeights record = strip.weights.Record(b, block);
    ForTurns(b, t, [&](const Expr& depth, int steps) {
      for (int step = 0; step < steps; ++step) {
        for (int v = 0; v < VectorsIn(t, strip); ++v) {
          b.Store(ExpandedAt(t, strip, block, depth, step, v), Unpack(t, record, depth, step, v),
                  t.micro_kernel.lanes);
        }
      }
    });
  });
}

TileSums MultiplyBytes(Builder& b, const BlockTiling& t, const QuantisedRows& data, int rows,
                       const Strip& strip, std::span<const Prefetcher> prefetchers) {
  const int lanes = t.micro_kernel.lanes;
  const bool has_pairs = t.rows_in_vector() == 2 && rows > 1;
  const bool is_lone_row = t.rows_in_vector() == 2 && rows == 1;
  const Accumulators totals =
      DeclareAccumulators(b, CeilDiv(rows, t.rows_in_vector()),
                          CeilDiv(strip.columns, has_pairs ? lanes / 2 : lanes), ir::F32(lanes), 0);
  b.For("block", strip.blocks.begin, strip.blocks.end, 1, [&](const Expr& block) {
    for (const Prefetcher& prefetcher : prefetchers) prefetcher.Advance(b, block, 1);
    ByteBlock(b, t, data, strip, block).AddTo(totals, is_lone_row);
  });
  TileSums sums;
  for (int row = 0; row < rows; ++row)
    sums.push_back(has_pairs ? TakeRowOfPair(GetEach(totals[row / 2]), row % 2)
                             : GetEach(totals[row]));
  return sums;
}

}  // namespace tiletune
