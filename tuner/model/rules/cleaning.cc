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
std::optional<Shape> PadsOf(const Rewriter& rewriter, const Node& pad) {
  if (const auto* pads = pad.Find<Shape>("pads")) return *pads;
  const Tensor* pads = rewriter.ConstantInput(pad, 1);
  if (pads == nullptr || pads->element != Element::kI64) return std::nullopt;
  return FromBytes<int64_t>(pads->bytes);
}

bool PadsWithZeros(const Rewriter& rewriter, const Node& pad) {
  const Tensor* value = rewriter.ConstantInput(pad, 2);
  return pad.Get<std::string>("mode", "constant") == "constant" && pad.Get("value", 0.F) == 0 &&
         (!pad.HasInput(2) || (value != nullptr && value->size() == 1 && value->At(0) == 0));
}

}  // namespace

// That a Dropout has been lowered shows that it does not train.
bool Bypass(Rewriter& rewriter) {
  const Node& node = rewriter.root();
  const Value* before = rewriter.Find(rewriter["x"]);
  const Value* after = rewriter.Find(node.outputs[0]);
  const bool keeps_type =
      before != nullptr && after != nullptr && before->element == after->element;
  const bool has_mask = node.outputs.size() > 1 && rewriter.CountReaders(node.outputs[1]) > 0;
  return (node.type == "Identity" || keeps_type) && !has_mask && rewriter.Replace(rewriter["x"]);
}

// Quantised weights and matrices of halves stay as they are, for the kernels that take them so.
bool FoldConstants(Rewriter& rewriter) {
  const Node& node = rewriter.root();
  const bool needs_only_shapes = node.type == "Shape" || node.type == "Size";
  if (needs_only_shapes && !rewriter.options().are_shapes_final) return false;
  int64_t max_bytes = kSmallBytes;
  for (const std::string& input : node.Reads()) {
    const Tensor* constant = rewriter.graph().Constant(input);
    if (constant == nullptr && !needs_only_shapes) return false;
    if (constant != nullptr) max_bytes += 2 * std::ssize(constant->bytes);
  }
  if (node.type == "Constant") max_bytes = INT64_MAX;
  const Tensor* first = rewriter.ConstantInput(node, 0);
  if (node.type == "DequantizeLinear" && first != nullptr && first->element != Element::kI32)
    return false;
  if (node.type == "Cast" && first != nullptr && first->shape.size() > 1) {
    const Value* cast = rewriter.Find(node.outputs.at(0));
    const bool dequantises = IsByte(first->element) && cast != nullptr && IsReal(cast->element);
    if (first->element == Element::kF16 || dequantises) return false;
  }
  std::vector<SharedTensor> results;
  for (const std::string& output : node.outputs) {
    const Value* value = rewriter.Find(output);
    if (!output.empty() && (value == nullptr || !value->is_constant || value->bytes() > max_bytes))
      return false;
    if (!output.empty() && rewriter.IsChangedByRounding(output)) return false;
    results.push_back(output.empty() ? nullptr : rewriter.Compute(output));
  }
  return rewriter.ReplaceByConstants(results);
}

bool MergeTransposes(Rewriter& rewriter) {
  const auto* inner = rewriter.NodeOf("inner").Find<Shape>("perm");
  const auto* outer = rewriter.root().Find<Shape>("perm");
  if (!IsPermutation(inner) || !IsPermutation(outer) || inner->size() != outer->size())
    return false;
  Shape both;
  for (const int64_t axis : *outer) both.push_back((*inner)[axis]);
  if (std::ranges::is_sorted(both)) return rewriter.Replace(rewriter["x"]);
  return rewriter.Replace({"Transpose", {rewriter["x"]}, {}, {{"perm", both}}});
}

bool TransposeInGemm(Rewriter& rewriter) {
  const Value* x = rewriter.Find(rewriter["x"]);
  const bool is_matrix = rewriter.graph().opset < 29 || (x != nullptr && x->shape.size() == 2);
  if (!is_matrix || rewriter.NodeOf("inner").Get("perm", Shape{1, 0}) != Shape{1, 0}) return false;
  Node gemm = rewriter.root();
  const size_t input = gemm.inputs[0] == rewriter["inner"] ? 0 : 1;
  const std::string flag = input == 0 ? "transA" : "transB";
  gemm.inputs[input] = rewriter["x"];
  gemm.attributes[flag] = int64_t{gemm.Get<int64_t>(flag, 0) == 0 ? 1 : 0};
  return rewriter.Replace(gemm);
}

bool PadInConv(Rewriter& rewriter) {
  const Node& pad = rewriter.NodeOf("pad");
  Node conv = rewriter.root();
  const Shape added = PadsOf(rewriter, pad).value_or(Shape());
  const size_t rank = added.size() / 2;
  if (rank < 3 || pad.inputs.size() > 3 || !PadsWithZeros(rewriter, pad)) return false;
  // A Conv may skip its own padding, where zero times an infinite weight would have been NaN.
  const Tensor* weight = rewriter.ConstantInput(conv, 1);
  if (weight != nullptr && !IsFinite(*weight)) return false;
  Shape pads = conv.Get("pads", Shape(2 * (rank - 2), 0));
  if (conv.Get<std::string>("auto_pad", "").starts_with("SAME") || pads.size() != 2 * (rank - 2))
    return false;
  for (size_t i = 0, next = 0; i < 2 * rank; ++i) {
    const bool is_spatial = i % rank >= 2;
    if (added[i] < 0 || added[i] > INT32_MAX || (!is_spatial && added[i] != 0)) return false;
    if (is_spatial) pads[next++] += added[i];
  }
  conv.inputs[0] = rewriter["x"];
  conv.attributes.erase("auto_pad");
  conv.attributes["pads"] = pads;
  return rewriter.Replace(conv);
}

}  // namespace tiletune::model::rules
