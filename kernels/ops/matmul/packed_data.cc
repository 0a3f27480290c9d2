#include "kernels/ops/matmul/packed_data.h"

#include "kernels/gen/shuffles.h"

namespace tiletune {

void PackRows(Builder& b, const PackedDataShape& shape, const DataRows& rows, const Range& depth,
              const Address& to) {
  const int lanes = shape.rows_in_vector() * shape.depth;
  ForRuns(b, rows, depth,
          [&](const Expr& run, std::span<const Address> starts, const Range& range,
              const Size& extent) {
            // A block of depth starts at a whole step, but perhaps not at a whole vector.
            const Expr first = b.Let("first", run + range.begin);
            const Expr count = b.Let("count", range.end - range.begin);
            const auto pack = [&](const Expr& at, int values) {
              std::vector<Expr> vectors;
              for (const Address& start : starts)
                vectors.push_back(b.Let("row", LoadVector(start + first + at, lanes, values)));
              vectors = Interleave(b, vectors, shape.depth);
              const Address step =
                  b.Let("step", to + (first + at) / shape.depth * shape.StepSize());
              for (int i = 0; i * shape.depth < values; ++i)
                b.Store(step + i * shape.StepSize(), vectors[i], lanes);
            };
            const Expr in_vectors = b.Let("in_vectors", count / lanes * lanes);
            const Expr in_steps = b.Let("in_steps", count / shape.depth * shape.depth);
            b.For("k", 0, in_vectors, lanes, [&](const Expr& at) { pack(at, lanes); });
            b.For("k", in_vectors, in_steps, shape.depth,
                  [&](const Expr& at) { pack(at, shape.depth); });
            const int rest = shape.depth > 1 ? static_cast<int>(extent.fixed() % shape.depth) : 0;
            if (rest > 0) b.If(in_steps < count, [&] { pack(in_steps, rest); });
          });
}

// Each vector is loaded, shuffled log2(rows) times and stored.
double PackingCycles(const PackedDataShape& shape, int64_t rows, int64_t depth) {
  const double each = 1 + std::log2(shape.rows_in_vector()) / 2;
  return each *
         static_cast<double>(RoundUp(rows, shape.rows_in_vector()) * depth *
                             SizeOf(shape.element)) /
         16;
}

}  // namespace tiletune
