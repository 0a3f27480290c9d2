// Rewrites that remove work without changing any arithmetic.

#include <algorithm>
#include <ranges>

#include "tuner/model/rules/rules.h"

namespace tiletune::model::rules {
namespace {

// A result up to this size is folded even where it is larger than what it is made of.
constexpr int64_t kSmallBytes = 1 << 16;

bool IsPermutation(const Shape* order) {
  const auto count = order == nullptr ? 0 : std::ssize(*order);
  return count > 0 && std::ranges::is_permutation(*order, std::views::iota(int64_t{0}, count));
}

// An attribute in the older opsets, and a constant input in the newer ones.
std::optional<Shape> PadsOf(const Site& site, const Node& pad) {
  if (const auto* pads = pad.Find<Shape>("pads")) return *pads;
  const Tensor* pads = site.ConstantInput(pad, 1);
  if (pads == nullptr || pads->element != Element::kI64) return std::nullopt;
  return FromBytes<int64_t>(pads->bytes);
}

bool PadsWithZeros(const Site& site, const Node& pad) {
  const Tensor* value = site.ConstantInput(pad, 2);
  const bool has_value = pad.inputs.size() > 2 && !pad.inputs[2].empty();
  return pad.Get<std::string>("mode", "constant") == "constant" && pad.Get("value", 0.F) == 0 &&
         (!has_value || (value != nullptr && value->size() == 1 && value->At(0) == 0));
}

}  // namespace

// That a Dropout has been lowered shows that it does not train.
bool Bypass(Site& site) {
  const Node& node = site.root();
  const Value* before = site.Find(site["x"]);
  const Value* after = site.Find(node.outputs[0]);
  const bool keeps_type =
      before != nullptr && after != nullptr && before->element == after->element;
  const bool has_mask = node.outputs.size() > 1 && site.CountReaders(node.outputs[1]) > 0;
  return (node.type == "Identity" || keeps_type) && !has_mask && site.Replace(site["x"]);
}

// Quantised weights stay as they are, for the rules that make a layer run in 8 bits.
bool FoldConstants(Site& site) {
  const Node& node = site.root();
  const bool needs_only_shapes = node.type == "Shape" || node.type == "Size";
  if (needs_only_shapes && !site.options().are_shapes_final) return false;
  int64_t most_bytes = kSmallBytes;
  for (const std::string& input : node.Reads()) {
    const Tensor* constant = site.graph().Constant(input);
    if (constant == nullptr && !needs_only_shapes) return false;
    if (constant != nullptr) most_bytes += 2 * std::ssize(constant->bytes);
  }
  if (node.type == "Constant") most_bytes = INT64_MAX;
  const Tensor* first = site.ConstantInput(node, 0);
  if (node.type == "DequantizeLinear" && first != nullptr && first->element != Element::kI32)
    return false;
  std::vector<SharedTensor> results;
  for (const std::string& output : node.outputs) {
    const Value* value = site.Find(output);
    if (!output.empty() && (value == nullptr || !value->is_constant || value->bytes() > most_bytes))
      return false;
    if (!output.empty() && site.IsChangedByRounding(output)) return false;
    results.push_back(output.empty() ? nullptr : site.Compute(output));
  }
  return site.ReplaceByConstants(results);
}

bool MergeTransposes(Site& site) {
  const auto* inner = site.NodeOf("inner").Find<Shape>("perm");
  const auto* outer = site.root().Find<Shape>("perm");
  if (!IsPermutation(inner) || !IsPermutation(outer) || inner->size() != outer->size())
    return false;
  Shape both;
  for (const int64_t axis : *outer) both.push_back((*inner)[axis]);
  if (std::ranges::is_sorted(both)) return site.Replace(site["x"]);
  return site.Replace({"Transpose", {site["x"]}, {}, {{"perm", both}}});
}

bool TransposeInGemm(Site& site) {
  if (site.NodeOf("inner").Get("perm", Shape{1, 0}) != Shape{1, 0}) return false;
  Node gemm = site.root();
  const size_t input = gemm.inputs[0] == site["inner"] ? 0 : 1;
  const std::string flag = input == 0 ? "transA" : "transB";
  gemm.inputs[input] = site["x"];
  gemm.attributes[flag] = int64_t{gemm.Get<int64_t>(flag, 0) == 0 ? 1 : 0};
  return site.Replace(gemm);
}

bool PadInConv(Site& site) {
  const Node& pad = site.NodeOf("pad");
  Node conv = site.root();
  const Shape added = PadsOf(site, pad).value_or(Shape());
  const size_t rank = added.size() / 2;
  if (rank < 3 || pad.inputs.size() > 3 || !PadsWithZeros(site, pad)) return false;
  // A Conv may skip its own padding, where zero times an infinite weight would have been NaN.
  const Tensor* weight = site.ConstantInput(conv, 1);
  if (weight != nullptr && !IsFinite(*weight)) return false;
  Shape pads = conv.Get("pads", Shape(2 * (rank - 2), 0));
  if (conv.Get<std::string>("auto_pad", "").starts_with("SAME") || pads.size() != 2 * (rank - 2))
    return false;
  for (size_t i = 0, next = 0; i < 2 * rank; ++i) {
    const bool is_spatial = i % rank >= 2;
    if (added[i] < 0 || added[i] > INT32_MAX || (!is_spatial && added[i] != 0)) return false;
    if (is_spatial) pads[next++] += added[i];
  }
  conv.inputs[0] = site["x"];
  conv.attributes.erase("auto_pad");
  conv.attributes["pads"] = pads;
  return site.Replace(conv);
}

}  // namespace tiletune::model::rules
