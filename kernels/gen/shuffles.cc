#include "kernels/gen/shuffles.h"

namespace tiletune {

std::vector<Expr> Interleave(Builder& b, std::vector<Expr> vectors, int unit) {
  const int lanes = vectors[0].type().lanes;
  const size_t half = vectors.size() / 2;
  for (size_t done = 1; done < vectors.size(); done *= 2) {
    std::vector<Expr> zipped;
    for (size_t i = 0; i < half; ++i) {
      for (const int first : {0, lanes / 2}) {
        const auto source_of = [&](int lane) {
          return lane / unit % 2 * lanes + first + lane / (2 * unit) * unit + lane % unit;
        };
        zipped.push_back(b.Let("zip" + std::to_string(done) + "_" + std::to_string(zipped.size()),
                               ir::Shuffle({vectors[i], vectors[i + half]}, lanes, source_of)));
      }
    }
    vectors = std::move(zipped);
  }
  return vectors;
}

std::vector<Expr> SumGroups(Builder& b, std::vector<Expr> vectors, int group) {
  for (; group > 1; group /= 2) {
    std::vector<Expr> halved;
    for (size_t i = 0; i < vectors.size(); i += 2) {
      const std::vector<Expr> pair = {vectors[i], vectors[std::min(i + 1, vectors.size() - 1)]};
      const int lanes = pair[0].type().lanes;
      halved.push_back(b.Let(fmt::format("pairs{}_{}", group, i / 2),
                             Shuffle(pair, lanes, [](int lane) { return 2 * lane; }) +
                                 Shuffle(pair, lanes, [](int lane) { return 2 * lane + 1; })));
    }
    vectors = std::move(halved);
  }
  return vectors;
}

Expr FoldLanes(Builder& b, Expr vector,
               const std::function<Expr(const Expr&, const Expr&)>& combine) {
  for (int half = vector.type().lanes / 2; half > 0; half /= 2) {
    const Expr whole = b.Let("whole", vector);
    vector = combine(Slice(whole, 0, half), Slice(whole, half, half));
  }
  return b.Let("folded", vector);
}

// The low four bits choose within each row of the table, and the others among the rows.
Expr LookUpBytes(Builder& b, const Address& table, const Expr& keys) {
  constexpr int kRow = 16;
  const Expr bits = b.Let("bits", Bitcast(keys, ir::Scalar::kU8));
  const Expr column = b.Let("column", bits & Splat(kRow - 1, bits.type()));
  const std::function<Expr(int, int)> among = [&](int first, int count) {
    if (count == kRow)
      return b.Let(
          "row", Permute(Bitcast(LoadVector(table + first, kRow, kRow), ir::Scalar::kU8), column));
    const Expr half = Splat(count / 2, bits.type());
    const Expr lower = among(first, count / 2);
    const Expr upper = among(first + count / 2, count / 2);
    return b.Let("rows", Select(Equal(bits & half, half), upper, lower));
  };
  return Bitcast(among(0, kRow * kRow), table.buffer.element);
}

Expr WithLanes(const Expr& vector, int lanes) {
  return ir::Shuffle({vector}, lanes, [&](int lane) { return lane % vector.type().lanes; });
}

}  // namespace tiletune
