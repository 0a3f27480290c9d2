#include "tuner/api/model/stand_ins.h"

#include <algorithm>
#include <random>

#include "common/text.h"
#include "kernels/map/formula.h"

namespace tiletune::model {
namespace {

// For integers whose use is not known.
constexpr int64_t kSmallIntegers = 10;

// What the model does with an input of integers.
struct Use {
  // Of the shortest axis that it indexes.
  std::optional<int64_t> extent;
  bool is_mask = false;
  // Whether it is summed as integers, as a decoder's mask is to find its length.
  bool is_counted = false;
  // What it is first compared with, as a choice among branches is.
  std::optional<double> choice;
};

// By input. Each is followed for as long as it is only moved, cast, or part of other integers.
std::map<int, Use> FindUses(const Graph& graph) {
  std::map<int, Use> uses;
  std::vector<std::set<int>> sources(graph.size());
  const auto sources_of = [&](const Term& term) {
    std::set<int> all;
    for (const Term& read : TensorsRead(term))
      std::ranges::copy(sources[read.As<Read>()->tensor], std::inserter(all, all.end()));
    return all;
  };
  for (const NamedValue& input : graph.inputs) {
    if (!IsReal(graph[input.value].element)) sources[input.value] = {input.value};
  }
  for (int id = 0; id < graph.size(); ++id) {
    const auto* map = graph[id].As<Map>();
    if (map == nullptr || graph[id].is_constant) continue;
    bool only_moves = true;
    for (const Term& part : Subterms(map->term)) {
      const auto* lookup = part.As<Lookup>();
      if (lookup != nullptr && lookup->is_check) continue;
      const bool masks = (part.Calls(Function::kCast) && part.element() == Element::kBool) ||
                         (part.Calls(Function::kSub) && ValueOf(part[0]) == 1);
      for (const int input : lookup != nullptr || masks ? sources_of(part) : std::set<int>()) {
        Use& use = uses[input];
        use.is_mask = use.is_mask || masks;
        if (lookup != nullptr)
          use.extent =
              std::min(use.extent.value_or(INT64_MAX), std::max<int64_t>(lookup->extent.low(), 1));
      }
      if (part.As<Reduction>() != nullptr && part.As<Reduction>()->function == Function::kAdd &&
          part[0].As<Read>() != nullptr) {
        for (const int input : sources_of(part)) uses[input].is_counted = true;
      }
      if (part.Calls(Function::kEqual) && graph[id].size() == 1 && ValueOf(part[1])) {
        for (const int input : sources_of(part))
          uses[input].choice = uses[input].choice.value_or(*ValueOf(part[1]));
      }
      only_moves = only_moves && lookup == nullptr &&
                   (part.As<Call>() == nullptr || part.Calls(Function::kCast));
    }
    if (only_moves || !IsReal(graph[id].element)) sources[id] = sources_of(map->term);
  }
  return uses;
}

double Draw(std::mt19937_64& random, int64_t count) {
  return static_cast<double>(random() % count);
}

Tensor MakeStandIn(const NamedValue& input, Element element, const Use& use, Variety variety) {
  std::mt19937_64 random(input.value);
  Tensor tensor = Tensor::Zeros(element, input.shape.fixed());
  const ElementTraits& type = TraitsOf(element);
  const bool is_mask = !use.extent && (use.is_mask || element == Element::kBool ||
                                       Lowercase(input.name).find("mask") != std::string::npos);
  const size_t row = tensor.shape.empty() ? 1 : tensor.shape.back();
  const auto draw = [&](size_t i) -> double {
    if (IsReal(element)) {
      const double share = (Draw(random, 1 << 20) + 0.5) / (1 << 20);
      return variety.has_negatives ? 2 * share - 1 : share;
    }
    if (variety.integers == Integers::kOnes) return use.extent == 1 ? 0 : 1;
    if (use.choice && variety.integers == Integers::kAny && tensor.size() == 1) return *use.choice;
    const bool is_padding = i % row >= row - (row + 2) / 4;
    // A lone bool may choose a branch, of which only the second is valid.
    if (element == Element::kBool && tensor.size() == 1) return variety.has_negatives ? 1 : 0;
    if (is_mask) return is_padding && (use.is_mask || !use.is_counted) ? 0 : 1;
    if (variety.integers == Integers::kBits) return Draw(random, use.extent == 1 ? 1 : 2);
    if (use.extent) return is_padding ? 0 : Draw(random, *use.extent);
    return IsByte(element) ? type.lowest + Draw(random, 256) : Draw(random, kSmallIntegers);
  };
  for (size_t i = 0, size = tensor.size(); i < size; ++i)
    tensor.Set(i, i < variety.period ? draw(i) : tensor.At(i - variety.period));
  return tensor;
}

}  // namespace

Tensors MakeStandIns(const Graph& graph, const fb::ModelT& model, Variety variety) {
  std::map<int, Use> uses = FindUses(graph);
  Tensors inputs;
  for (const fb::PortT& port : model.inputs) {
    const int id = std::ranges::find(graph.inputs, OnnxNameOf(port), &NamedValue::name)->value;
    inputs[OnnxNameOf(port)] =
        MakeStandIn({OnnxNameOf(port), id, port.shape}, graph[id].element, uses[id], variety);
  }
  return inputs;
}

}  // namespace tiletune::model
