#include "tuner/model/derived_dims.h"

#include <algorithm>

namespace tiletune::model {
namespace {

// Small, so that no tensor passes the limits. A node that needs more still says how much.
constexpr int64_t kMostOfAnySize = 16;

// What the symbol comes to by each pair of sizes that must be equal, in given dimensions alone.
Sizes Solutions(const Symbol& unknown, const Graph& graph, const OnnxGraph& onnx) {
  const auto is_given = [&](const auto& named) { return onnx.ranges.contains(named.second.name); };
  Sizes solutions;
  for (const GraphSymbol& symbol : graph.symbols()) {
    Sizes equal = symbol.always_equal;
    equal.emplace_back(symbol.symbol);
    for (const Size& a : equal) {
      for (const Size& b : equal) {
        const Size solution = Size(unknown) - (a - b);
        if (solution.high() >= 0 && std::ranges::all_of(solution.Symbols(), is_given))
          solutions.push_back(solution);
      }
    }
  }
  return solutions;
}

// A twin of a given dimension has its usual sizes too.
DimRange RangeOf(const Size& solution, const OnnxGraph& onnx) {
  for (const auto& [id, symbol] : solution.Symbols()) {
    if (Size(symbol) == solution) return onnx.ranges.at(symbol.name);
  }
  return {std::max<int64_t>(solution.low(), 0), solution.high()};
}

// The one that hangs on the fewest others goes first, since it may take the lowering further.
bool DeriveOne(OnnxGraph& onnx) {
  const std::vector<std::string> missing = MissingDims(onnx);
  if (missing.empty()) return false;
  const std::unique_ptr<Lowered> lowered = LowerAtAnySize(onnx);
  std::vector<std::pair<std::string, Size>> found;
  for (const GraphSymbol& s : lowered->graph.symbols()) {
    if (std::ranges::count(missing, s.symbol.name) == 0) continue;
    for (const Size& solution : Solutions(s.symbol, lowered->graph, onnx))
      found.emplace_back(s.symbol.name, solution);
  }
  if (found.empty()) return false;
  const auto [name, solution] =
      std::ranges::min(found, {}, [](const auto& x) { return x.second.Symbols().size(); });
  onnx.ranges[name] = RangeOf(solution, onnx);
  if (solution.is_fixed()) SetDims(onnx, {{name, solution.fixed()}});
  return true;
}

}  // namespace

std::unique_ptr<Lowered> LowerAtAnySize(OnnxGraph onnx) {
  for (const std::string& name : MissingDims(onnx)) onnx.ranges[name] = {1, kMostOfAnySize};
  return Lower(onnx);
}

void DeriveDims(OnnxGraph& onnx) {
  while (DeriveOne(onnx)) continue;
}

}  // namespace tiletune::model
