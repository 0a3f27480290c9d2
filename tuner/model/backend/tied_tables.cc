#include "tuner/model/backend/tied_tables.h"

#include "kernels/program/build.h"
#include "tuner/model/graph/interpreter.h"
#include "tuner/model/passes/packed_weights.h"

namespace tiletune::model {
namespace {

// The weight of one product, which is packed only if a table turns out to be the same.
class SharedWeight {
 public:
  SharedWeight(Graph& graph, KernelCall call, const Target& target, const BuildKernels& build)
      : graph_(graph),
        call_(std::move(call)),
        target_(Narrow(target, call_.workload->dtype())),
        build_(build) {}

  Term InPlaceOf(int table, const Term& term) {
    for (const Operand& input : PackedInputs(*call_.workload)) {
      if (!AreSame(table, call_.operands.at(input.name))) continue;
      if (!kernel_) kernel_ = build_(std::array{KernelOrder{call_, target_}}).front();
      return Rewrite(term, [&](const Term& part) {
        if (!IsReadOf(part, table)) return part;
        return UnpackWeight(problem(), kernel_->config, input.name, OffsetOf(part),
                            std::bind_front(&SharedWeight::ReadPacked, this))
            .value_or(part);
      });
    }
    return term;
  }

 private:
  Problem problem() const { return {kernel_->workload, target_}; }

  bool AreSame(int table, int weight) {
    return graph_[table].bytes().fixed() >= kNegligibleBytes &&
           graph_[table].element == graph_[weight].element &&
           graph_[table].size() == graph_[weight].size() &&
           constants_.Compute(table)->bytes == constants_.Compute(weight)->bytes;
  }

  // Constants that have the same bytes become one buffer.
  Term ReadPacked(Element element, const Term& index) {
    if (!seen_as_.contains(element)) {
      std::string bytes =
          PackWeight(problem(), kernel_->config, [&](const std::string& name) -> const Tensor& {
            return *constants_.Compute(call_.operands.at(name));
          });
      const Shape shape = {std::ssize(bytes) / TraitsOf(element).bytes};
      seen_as_[element] =
          graph_.Add(std::make_shared<const Tensor>(Tensor{element, shape, std::move(bytes)}));
    }
    const int packed = seen_as_.at(element);
    return {Read{packed, graph_[packed].shape}, element, {index}};
  }

  Graph& graph_;
  const KernelCall call_;
  const Target target_;
  const BuildKernels& build_;
  Interpreter constants_{graph_};
  std::optional<BuiltKernel> kernel_;
  std::map<Element, int> seen_as_;
};

}  // namespace

void ShareTiedTables(Graph& graph, const Placement& placement, const Targets& targets,
                     const BuildKernels& build) {
  std::vector<int> embeddings;
  for (const int id : placement.order) {
    const bool on_gpu = placement.on_gpu.contains(id);
    if (const auto* map = graph[id].As<Map>(); map != nullptr && !TablesOf(graph, *map).empty())
      embeddings.push_back(id);
    if (const auto* call = graph[id].As<KernelCall>(); call != nullptr && !embeddings.empty() &&
                                                       call->workload->packs_ahead() &&
                                                       HasConstantWeight(graph, *call)) {
      SharedWeight weight(graph, VariantsOn(on_gpu, graph, *call).front().call,
                          on_gpu ? *targets.gpu : targets.cpu, build);
      for (const int embedding : embeddings) {
        if (placement.on_gpu.contains(embedding) != on_gpu) continue;
        Map map = *graph[embedding].As<Map>();
        for (const int table : TablesOf(graph, map)) map.term = weight.InPlaceOf(table, map.term);
        graph.Redefine(embedding, map);
      }
    }
    if (graph[id].As<Control>() == nullptr) continue;
    Control control = *graph[id].As<Control>();
    for (size_t i = 0; Body & body : control.bodies) {
      Graph changed = *body.graph;
      ShareTiedTables(changed, placement.bodies.at(id)[i++], targets, build);
      body.graph = std::make_shared<const Graph>(std::move(changed));
    }
    graph.Redefine(id, std::move(control));
  }
}

}  // namespace tiletune::model
