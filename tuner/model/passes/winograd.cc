// Lavin and Gray's form of Winograd's algorithm. A tile of outputs is A' [(G g G') * (B' d B)] A,
// for a kernel g and a patch d of the image. The product in the middle, summed over the channels,
// is a matrix product for each element of the patch.

#include <algorithm>

#include "common/arithmetic.h"
#include "kernels/ops/conv/conv.h"
#include "tuner/model/passes/passes.h"

namespace tiletune::model {
namespace {

using Matrix = std::vector<std::vector<double>>;

struct Transforms {
  // B', G and A'.
  Matrix patch;
  Matrix kernel;
  Matrix tile;

  int64_t tile_size() const { return std::ssize(tile); }
  int64_t patch_size() const { return std::ssize(patch); }
};

// By interpolation at 0, 1, -1 and infinity, and for the larger at 2 and -2 as well.
const std::vector<Transforms>& AllTransforms() {
  static const std::vector<Transforms> kAll = {
      {{{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}},
       {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}},
       {{1, 1, 1, 0}, {0, 1, -1, -1}}},
      {{{4, 0, -5, 0, 1, 0},
        {0, -4, -4, 1, 1, 0},
        {0, 4, -4, -1, 1, 0},
        {0, -2, -1, 2, 1, 0},
        {0, 2, -1, -2, 1, 0},
        {0, 4, 0, -5, 0, 1}},
       {{1. / 4, 0, 0},
        {-1. / 6, -1. / 6, -1. / 6},
        {-1. / 6, 1. / 6, -1. / 6},
        {1. / 24, 1. / 12, 1. / 6},
        {1. / 24, -1. / 12, 1. / 6},
        {0, 0, 1}},
       {{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}}}};
  return kAll;
}

// In multiply-adds that would take as long: to fetch a weight from memory, and to transform one
// element on the way in or out. The choice must not depend on the device, as workloads do not.
constexpr double kWeightCost = 10;
constexpr double kTransformCost = 16;

struct Tiles {
  Size down;
  Size across;
};

Tiles TilesOf(const OpenWindow& window, const Transforms& t) {
  return {CeilDiv(window.down.Stops(), t.tile_size()),
          CeilDiv(window.across.Stops(), t.tile_size())};
}

// Null where the plain convolution is the cheapest.
const Transforms* ChooseTransforms(const MatmulParams& w, const OpenWindow& window,
                                   int64_t max_bytes) {
  const auto is_plain = [](const OpenWindowAxis& s) {
    return s.taps == 3 && s.stride == 1 && s.dilation == 1;
  };
  if (w.batch != 1 || w.dtype != DType() || !is_plain(window.down) || !is_plain(window.across))
    return nullptr;
  const auto weights = static_cast<double>(w.n * window.channels);
  const auto edges = static_cast<double>(w.n + window.channels);
  double least = 9 * weights * (static_cast<double>(w.m) + kWeightCost);
  const Transforms* best = nullptr;
  for (const Transforms& t : AllTransforms()) {
    const Tiles tiles = TilesOf(window, t);
    const Size count = window.images * tiles.down * tiles.across;
    const double rows = Roughly(count);
    const auto most = static_cast<double>(count.high());
    const auto products = static_cast<double>(t.patch_size() * t.patch_size());
    const double cost = products * (weights * (rows + kWeightCost) + edges * rows * kTransformCost);
    // Half of the workspace is left for the images on either side, and for residuals.
    const bool fits = products * std::max(weights, edges * most) < kMaxModelElements &&
                      2 * products * edges * most * sizeof(float) <= static_cast<double>(max_bytes);
    if (fits && cost < least) std::tie(best, least) = std::pair(&t, cost);
  }
  return best;
}

// The matrix's row, chosen by an index, times the values.
Term Mix(const Matrix& matrix, const Term& row, const std::function<Term(int64_t)>& value) {
  Terms values;
  while (values.size() < matrix[0].size()) values.push_back(value(std::ssize(values)));
  return Choose(row, Sizes(matrix.size(), 1), [&](size_t which, const Term& /*within*/) {
    std::optional<Term> sum;
    for (size_t i = 0; i < values.size(); ++i) {
      const Term factor = Like(values[i], matrix[which][i]);
      if (matrix[which][i] == 0) continue;
      sum = !sum                     ? values[i] * factor
            : matrix[which][i] == 1  ? *sum + values[i]
            : matrix[which][i] == -1 ? *sum - values[i]
                                     : Apply(Function::kMultiplyAdd, {values[i], factor, *sum});
    }
    return *sum;
  });
}

// Element (y, x) of M d M'.
Term MixBothWays(const Matrix& matrix, const Term& y, const Term& x,
                 const std::function<Term(int64_t, int64_t)>& d) {
  return Mix(matrix, x, [&](int64_t column) {
    return Mix(matrix, y, [&](int64_t row) { return d(row, column); });
  });
}

Term Floats(int value, const Sizes& shape, const Terms& at) {
  return {Read{value, shape}, Element::kF32, at};
}

// G g G' is itself a product, over the nine taps, and the interpreter does those quickly.
int TransformWeight(Graph& graph, int weight, const MatmulParams& w, const OpenWindow& window,
                    const Transforms& t) {
  const int64_t p = t.patch_size();
  const int64_t c = window.channels;
  const Tensor both = Tabulate(Element::kF32, {p * p, 9}, [&](size_t i) {
    return t.kernel[i / 9 / p][i % 9 / 3] * t.kernel[i / 9 % p][i % 3];
  });
  const Shape by_tap = {9, w.n, c};
  const Terms at = PositionsIn(by_tap);
  const int taps = graph.Add(Map{by_tap, Floats(weight, {w.n, 9, c}, {at[1], at[0], at[2]})});
  const KernelCall product{
      Workload::Make<Matmul>(MatmulParams{.m = p * p, .n = w.n * c, .k = 9, .layout = Layout::kKN}),
      {{"data", graph.Add(std::make_shared<const Tensor>(both))}, {"weight", taps}}};
  return graph.Add(product, {p * p, w.n, c});
}

Map TransformPatches(int image, const OpenWindow& window, const Transforms& t) {
  const Tiles tiles = TilesOf(window, t);
  const int64_t p = t.patch_size();
  const Sizes shape = {p, p, window.images, tiles.down, tiles.across, window.channels};
  const Terms at = PositionsIn(shape);
  const Term term = MixBothWays(t.patch, at[0], at[1], [&](int64_t row, int64_t column) {
    const Term y = window.down.At(at[3] * t.tile_size(), Term(row));
    const Term x = window.across.At(at[4] * t.tile_size(), Term(column));
    const Term pixel =
        Floats(image, {window.images, window.down.extent, window.across.extent, window.channels},
               {at[2], y, x, at[5]});
    return Guarded(y, window.down.extent, Guarded(x, window.across.extent, pixel, 0), 0);
  });
  return {shape, term, {p, p, 1, 1, 1, 1}};
}

Map TransformSums(int sums, const MatmulParams& w, const OpenWindow& window, const Transforms& t) {
  const Tiles tiles = TilesOf(window, t);
  const int64_t p = t.patch_size();
  const int64_t size = t.tile_size();
  const Sizes shape = {window.images, window.down.Stops(), window.across.Stops(), w.n};
  const Terms at = PositionsIn(shape);
  const Term term = MixBothWays(
      t.tile, Remainder(at[1], size), Remainder(at[2], size), [&](int64_t row, int64_t column) {
        return Floats(
            sums, {p, p, shape[0], tiles.down, tiles.across, w.n},
            {row, column, at[0], FloorDivide(at[1], size), FloorDivide(at[2], size), at[3]});
      });
  return {shape, term, {1, size, size, 1}};
}

}  // namespace

void UseWinograd(Graph& graph, int64_t max_bytes) {
  for (const int id : graph.Steps()) {
    if (graph[id].As<KernelCall>() == nullptr) continue;
    const auto [workload, operands, whole, open_sizes, lead, prologue] =
        *graph[id].As<KernelCall>();
    const auto* const conv = workload.As<Convolution>();
    if (conv == nullptr) continue;
    const MatmulParams& w = conv->params();
    const OpenWindow window = conv->WindowAt(open_sizes);
    const Transforms* t = ChooseTransforms(w, window, max_bytes);
    if (t == nullptr || !graph[operands.at("weight")].is_constant) continue;
    const SourceLocation location{graph[id].location.node};
    const Tiles tiles = TilesOf(window, *t);
    const MatmulSizes s{t->patch_size() * t->patch_size(),
                        window.images * tiles.down * tiles.across, w.n, window.channels};
    const int patches = graph.Add(TransformPatches(operands.at("data"), window, *t), location);
    const int weight = TransformWeight(graph, operands.at("weight"), w, window, *t);
    const int sums = graph.Add(CallOf(Workload::Make<Matmul>(MatmulParams{.packs_ahead = true}),
                                      s.List(), {{"data", patches}, {"weight", weight}}),
                               {s.batch, s.m, s.n}, location);
    graph.Redefine(id, TransformSums(sums, w, window, *t));
  }
}

}  // namespace tiletune::model
