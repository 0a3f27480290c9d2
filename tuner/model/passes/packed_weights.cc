#include "tuner/model/passes/packed_weights.h"

namespace tiletune::model {

std::optional<FloatProduct> FloatProduct::Find(Graph& graph, int id) {
  const auto* const call = graph[id].As<KernelCall>();
  if (call == nullptr || call->workload.As<Matmul>() == nullptr) return std::nullopt;
  const DType dtype = call->workload->dtype();
  const bool is_float = dtype.name == "f32" || dtype.name == "f16w";
  if (!is_float || !call->workload->packs_ahead() || !graph[call->operands.at(kWeight)].is_constant)
    return std::nullopt;
  return FloatProduct(graph, id);
}

Sizes FloatProduct::shape() const {
  const MatmulParams& w = params();
  if (!matmul().rows().is_gathered()) return {w.batch, w.n, w.k};
  const Size channels = matmul().rows().RunLength();
  return {w.batch, w.n, w.k / channels, channels};
}

Term FloatProduct::WeightAt() const {
  Sizes stored = shape();
  Terms at = PositionsIn(stored);
  if (params().layout == Layout::kKN) {
    std::swap(stored[1], stored[2]);
    std::swap(at[1], at[2]);
  }
  return Cast(Term(Read{weight(), stored}, graph_[weight()].element, at), Element::kF32);
}

void FloatProduct::Replace(const DType& dtype, const std::map<std::string, int>& operands) {
  MatmulParams changed = params();
  changed.dtype = dtype;
  changed.layout = Layout::kNK;
  call_.workload = matmul().With(changed);
  for (const auto& [name, value] : operands) call_.operands[name] = value;
  graph_.Redefine(id_, call_);
}

int FloatProduct::AddConstant(const Sizes& shape, const Term& term) const {
  return graph_.Add(Map{shape, term}, {graph_[id_].location.node});
}

bool HasConstantWeight(const Graph& graph, const KernelCall& call) {
  return std::ranges::all_of(PackedInputs(*call.workload), [&](const Operand& input) {
    return graph[call.operands.at(input.name)].is_constant;
  });
}

std::vector<int> TablesOf(const Graph& graph, const Map& map) {
  const auto is_lookup = [](const Term& part) { return part.As<Lookup>() != nullptr; };
  std::set<int> tables;
  for (const Term& part : Subterms(map.term)) {
    const auto* const read = part.As<Read>();
    if (read != nullptr && graph[read->tensor].is_constant &&
        std::ranges::any_of(Subterms(part), is_lookup))
      tables.insert(read->tensor);
  }
  return {tables.begin(), tables.end()};
}

}  // namespace tiletune::model
