// What the passes that change a product's weight share.
#pragma once

#include "kernels/ops/matmul/matmul.h"
#include "kernels/ops/matmul/row_reader.h"
#include "tuner/model/graph/graph.h"

namespace tiletune::model {

// A constant that would grow by less than this is simply stored wide.
inline constexpr int64_t kNegligibleBytes = 1 << 13;

// A product of floats whose weight is a constant.
class FloatProduct {
 public:
  // Empty for any other value.
  static std::optional<FloatProduct> Find(Graph& graph, int id);

  const MatmulParams& params() const { return matmul().params(); }
  int weight() const { return call_.operands.at(kWeight); }
  // Blocks are for one plain matrix. A scale for each column may also serve a convolution.
  bool can_have_blocks() const { return params().batch == 1 && !matmul().rows().is_gathered(); }
  bool can_have_scales() const { return params().batch == 1; }

  // [batch, n, k], whatever its layout. Under a window, k is two axes: the taps and the channels.
  Sizes shape() const;
  Term WeightAt() const;

  // Of the values that replace the weight, which is then [n,k].
  void Replace(const DType& dtype, const std::map<std::string, int>& operands);
  int AddConstant(const Sizes& shape, const Term& term) const;

 private:
  FloatProduct(Graph& graph, int id) : graph_(graph), id_(id), call_(*graph[id].As<KernelCall>()) {}

  const Matmul& matmul() const { return *call_.workload.As<Matmul>(); }

  Graph& graph_;
  const int id_;
  KernelCall call_;
};

// Whether all that the call packs is known before a run.
bool HasConstantWeight(const Graph& graph, const KernelCall& call);

// The constants of which the map takes rows by an index that is data, as of an embedding.
std::vector<int> TablesOf(const Graph& graph, const Map& map);

}  // namespace tiletune::model
