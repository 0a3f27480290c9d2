#include "kernels/ops/matmul/blocks/gpu_blocks.h"

#include "kernels/ops/matmul/blocks/quantised_data.h"

namespace tiletune {
namespace {

constexpr int kHeadWords = 4;

int64_t GpuRecordWords(const MatmulParams& w) { return kHeadWords + w.dtype.weight.block / 4; }

// One block of one thread's tile.
struct GpuBlock {
  void AddReals(const Accumulators& totals, bool may_pass_end) const {
    const Accumulators sums = Declare(ir::Scalar::kF32);
    const std::vector<Expr> zeros = ZeroPoints();
    ForTurns([&](const Expr& depth) {
      const int count = weights.codes_in_word();
      for (int word = 0; word < t.unroll / count; ++word) {
        const Fragment a =
            data.Read(b, index * weights.layout.format.block + depth + int64_t{word} * count, count,
                      may_pass_end);
        const std::vector<Expr> words = ByVector("words", [&](const Expr& column) {
          return weights.Deeper(depth).Words(word, column, lanes);
        });
        for (int i = 0; i < count; ++i) {
          std::vector<Lazy> reals;
          for (size_t v = 0; v < words.size(); ++v) {
            const Expr code = weights.Code(words[v], i);
            reals.emplace_back("w", Cast(zeros.empty() ? code : code - zeros[v], ir::Scalar::kF32));
          }
          AddOuterProduct(
              b, ir::Fma, sums, true, [&](size_t row) { return Broadcast(a[row][i], lanes); },
              reals);
        }
      }
    });
    const std::vector<Expr> scales = Scales();
    for (size_t row = 0; row < sums.size(); ++row) {
      for (size_t v = 0; v < scales.size(); ++v)
        b.Set(totals[row][v], Fma(sums[row][v].Get(), scales[v], totals[row][v].Get()));
    }
  }

  void AddBytes(const Accumulators& totals, int64_t record_words) const {
    using enum ir::Scalar;
    const Accumulators sums = Declare(kI32);
    const Expr record = b.Let("record", index * record_words);
    ForTurns([&](const Expr& depth) {
      const auto steps = static_cast<int>(t.unroll / 4);
      const Fragment a = data.Read(b, record + depth / 4 + kHeadWords, steps, false);
      for (int step = 0; step < steps; ++step) {
        std::vector<Lazy> bytes;
        for (size_t first = 0; first < share.columns.size(); first += lanes) {
          const Expr words =
              weights.Deeper(depth).Bytes(step, share.columns[first], lanes, Dialect::kShader);
          bytes.emplace_back("w", Bitcast(words, kI8));
        }
        AddOuterProduct(
            b, ir::Dot, sums, true,
            [&](size_t row) { return Bitcast(Broadcast(a[row][step], lanes), kI8); }, bytes);
      }
    });
    const Fragment head = data.Read(b, record, kHeadWords, false);
    const std::vector<Expr> zeros = ZeroPoints();
    const std::vector<Expr> scales = Scales();
    for (size_t row = 0; row < sums.size(); ++row) {
      for (size_t v = 0; v < scales.size(); ++v) {
        Expr sum = sums[row][v].Get();
        if (!zeros.empty()) sum = sum + zeros[v] * Broadcast(head[row][1], lanes);
        b.Set(totals[row][v],
              Fma(Cast(sum, kF32) * scales[v], Broadcast(Bitcast(head[row][0], kF32), lanes),
                  totals[row][v].Get()));
      }
    }
  }

  Accumulators Declare(ir::Scalar scalar) const {
    return DeclareAccumulators(b, t.rows.each, t.columns.each / lanes, {scalar, lanes}, 1);
  }

  void ForTurns(const std::function<void(const Expr& depth)>& body) const {
    b.For("turn", 0, weights.layout.format.block, t.unroll, body);
  }

  std::vector<Expr> ByVector(const char* name,
                             const std::function<Expr(const Expr& column)>& load) const {
    std::vector<Expr> vectors;
    for (size_t first = 0; first < share.columns.size(); first += lanes)
      vectors.push_back(b.Let(name, load(share.columns[first])));
    return vectors;
  }

  std::vector<Expr> Scales() const {
    return ByVector("scale", [&](const Expr& column) { return weights.Scales(column, lanes); });
  }

  std::vector<Expr> ZeroPoints() const {
    if (!weights.zero_points) return {};
    return ByVector("zero", [&](const Expr& column) { return weights.ZeroPoints(column, lanes); });
  }

  Builder& b;
  const GpuTiling& t;
  const ThreadShare& share;
  const FragmentReader& data;
  const BlockWeights weights;
  const Expr index;
  const int lanes = t.weight.outer_lanes;
};

}  // namespace

Temporary QuantisedData(const MatmulProblem& p) {
  return {"quantised_rows",
          p.sizes.m.high() * QuantisedDataLayout(p.params).outer_stride.fixed() * 4};
}

VectorLayout QuantisedDataLayout(const MatmulParams& w) {
  return {.depth_lanes = 4, .outer_stride = BlockCount(w) * GpuRecordWords(w)};
}

// A thread takes one block of one row.
Stage QuantiseStage(const MatmulProblem& p, const GpuTiling& t) {
  const MatmulParams& w = p.params;
  const int block = w.dtype.weight.block;
  const Size records = p.sizes.m * BlockCount(w);
  Builder b("quantise", kLeastWorkgroup);
  const GpuPanel data{.layout = t.data, .origin = b.Bind("data"), .depth = w.k};
  const Address all = b.Bind(QuantisedData(p).name, ir::Scalar::kI32);
  const Expr record = b.Let("record", b.item() * kLeastWorkgroup + b.slot());
  b.If(record < b.Index(records), [&] {
    const FragmentReader reader(b, "x", data, {record / BlockCount(w)});
    const Fragment row =
        reader.Read(b, b.Let("k", record % BlockCount(w) * block), block, w.k % block != 0);
    const QuantisedBlock quantised = QuantiseBlock(b, BlockLayoutOf(w, t), 4, [&](int first) {
      return ir::Gather(4, [&](int lane) { return row[0][first + lane]; });
    });
    std::vector<Expr> words = {Bitcast(quantised.scale, ir::Scalar::kI32), quantised.correction};
    words.resize(kHeadWords, words[0]);
    for (const Expr& codes : quantised.codes)
      words.push_back(b.Let("word", Bitcast(codes, ir::Scalar::kI32)));
    for (int64_t first = 0; first < GpuRecordWords(w); first += 4)
      b.Store(all + record * GpuRecordWords(w) + first,
              ir::Gather(4, [&](int lane) { return words[first + lane]; }), 4);
  });
  return {.kernel = b.Finish(), .items = CeilDiv(records, kLeastWorkgroup)};
}

Accumulators MultiplyBlocks(Builder& b, const MatmulParams& w, const GpuTiling& t,
                            const ThreadShare& share, const GpuPanel& data,
                            const BlockWeights& weights, const Range& depth) {
  const int block = w.dtype.weight.block;
  const int lanes = t.weight.outer_lanes;
  const FragmentReader rows(b, "a", data, share.rows);
  Accumulators totals =
      DeclareAccumulators(b, t.rows.each, t.columns.each / lanes, ir::F32(lanes), 0);
  b.For("block", depth.begin / block + share.part, (depth.end + (block - 1)) / block, t.split,
        [&](const Expr& index) {
          const GpuBlock one{b, t, share, rows, weights.Record(b, index), index};
          w.dtype.quantises_data ? one.AddBytes(totals, GpuRecordWords(w))
                                 : one.AddReals(totals, w.k % block != 0);
        });
  if (t.split > 1) SumParts(b, t, share, totals);
  return totals;
}

}  // namespace tiletune
