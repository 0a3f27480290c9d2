#include "kernels/ops/attention/attention.h"

#include <algorithm>

#include "common/error.h"

namespace tiletune {
namespace {

constexpr double kMaxHeadElements = 0x1p40;

// By SoftmaxKind.
std::vector<std::string> SoftmaxNames() { return {"safe", "plain", "no_nan"}; }

Shape HeadShape(const AttentionParams& w, int64_t heads, int64_t positions, int64_t size) {
  return w.is_by_token ? Shape{w.batch, positions, heads, size}
                       : Shape{w.batch, heads, positions, size};
}

Workload ParseAttention(const Keys& keys) {
  const auto extent = [&](const char* key, const char* otherwise) {
    return ParseExtent(keys, keys.contains(key) ? key : otherwise);
  };
  return Workload::Make<Attention>(AttentionParams{
      .batch = ParseExtent(keys, "batch"),
      .heads = ParseExtent(keys, "heads"),
      .kv_heads = extent("kv_heads", "heads"),
      .q = ParseExtent(keys, "q"),
      .kv = ParseExtent(keys, "kv"),
      .d = ParseExtent(keys, "d"),
      .dv = extent("dv", "d"),
      .is_causal = ParseChoice(keys, "causal", {"no", "yes"}) == 1,
      .is_by_token = ParseChoice(keys, "layout", {"heads", "tokens"}) == 1,
      .softmax = static_cast<SoftmaxKind>(ParseChoice(keys, "softmax", SoftmaxNames())),
      .dtype = ParseDTypeKey(keys)});
}

}  // namespace

AttentionSizes AttentionSizes::Of(const AttentionParams& w, const Size& batch, const Size& q,
                                  const Size& kv) {
  const auto strides = [&](int64_t heads, const Size& positions, int64_t size) {
    return HeadStrides{0, heads * positions * size, w.is_by_token ? size : positions * size,
                       w.is_by_token ? heads * size : size};
  };
  return {batch,
          q,
          kv,
          strides(w.heads, q, w.d),
          strides(w.kv_heads, kv, w.d),
          strides(w.kv_heads, kv, w.dv),
          strides(w.heads, q, w.dv)};
}

AttentionSizes AttentionSizes::Of(const Sizes& list) {
  const auto strides = [&](size_t at) {
    return HeadStrides{list.at(at), list.at(at + 1), list.at(at + 2), list.at(at + 3)};
  };
  return {list[0], list[1], list[2], strides(3), strides(7), strides(11), strides(15)};
}

Sizes AttentionSizes::List() const {
  Sizes list = {batch, q, kv};
  for (const HeadStrides& s : {query, key, value, out})
    list.insert(list.end(), {s.start, s.batch, s.head, s.position});
  return list;
}

Attention::Attention(AttentionParams params) : w_(std::move(params)) {
  if (w_.heads % w_.kv_heads != 0)
    throw InputError("heads={} cannot share kv_heads={}; use a multiple of that", w_.heads,
                     w_.kv_heads);
  if (!IsReal(w_.dtype.weight.element))
    throw InputError("attention cannot have dtype={}; use f32, f16, f16w or bf16", w_.dtype.name);
  if (std::max(w_.d, w_.dv) > kMaxHeadSize)
    throw InputError("a head of {} values is too large; use at most {}", std::max(w_.d, w_.dv),
                     kMaxHeadSize);
  const double rows =
      static_cast<double>(w_.batch * w_.heads) * static_cast<double>(std::max(w_.q, w_.kv));
  if (rows * static_cast<double>(std::max(w_.d, w_.dv)) > kMaxHeadElements)
    throw InputError("the attention is beyond any device's memory; use a smaller shape");
}

std::string Attention::Spelling() const {
  std::string text = fmt::format("attention:q={},kv={},heads={},d={}", w_.q, w_.kv, w_.heads, w_.d);
  if (w_.dv != w_.d) text += fmt::format(",dv={}", w_.dv);
  if (w_.kv_heads != w_.heads) text += fmt::format(",kv_heads={}", w_.kv_heads);
  if (w_.batch != 1) text += fmt::format(",batch={}", w_.batch);
  if (w_.is_causal) text += ",causal=yes";
  if (w_.is_by_token) text += ",layout=tokens";
  if (w_.softmax != SoftmaxKind::kSafe)
    text += ",softmax=" + SoftmaxNames()[static_cast<int>(w_.softmax)];
  if (w_.dtype != DType()) text += ",dtype=" + Spell(w_.dtype);
  return w_.formula ? text + fmt::format(",formula={:x}", w_.formula->digest().first) : text;
}

std::vector<Operand> Attention::Inputs() const {
  const Element stored = w_.dtype.weight.element;
  std::vector<Operand> inputs = {{"query", w_.dtype.data, HeadShape(w_, w_.heads, w_.q, w_.d)},
                                 {"key", stored, HeadShape(w_, w_.kv_heads, w_.kv, w_.d)},
                                 {"value", stored, HeadShape(w_, w_.kv_heads, w_.kv, w_.dv)}};
  for (const Term& read : w_.formula ? OperandsOf(*w_.formula) : Terms())
    inputs.push_back({OperandName(read), read.element(), read.As<Read>()->shape.high()});
  return inputs;
}

Operand Attention::Output() const {
  return {"out", w_.dtype.data, HeadShape(w_, w_.heads, w_.q, w_.dv)};
}

// Of the keys that each query sees.
double Attention::Flops() const {
  const auto diagonal = static_cast<double>(std::min(w_.q, w_.kv));
  const auto kv = static_cast<double>(w_.kv);
  const double pairs =
      w_.is_causal ? diagonal * (kv - (diagonal - 1) / 2) : static_cast<double>(w_.q) * kv;
  return 2 * pairs * static_cast<double>(w_.batch * w_.heads * (w_.d + w_.dv));
}

Size Attention::FlopsAt(const Sizes& sizes) const {
  const AttentionSizes s = AttentionSizes::Of(sizes);
  const Size diagonal = Min(s.q, s.kv);
  const Size twice = w_.is_causal ? diagonal * (2 * s.kv - diagonal + 1) : 2 * s.q * s.kv;
  return twice * s.batch * (w_.heads * (w_.d + w_.dv));
}

Generator Attention::OnCpu(const Target& target, bool /*has_cold_weights*/) const {
  return AttentionOnCpu({w_, target});
}

Generator Attention::OnVulkan(const Target& target) const {
  return AttentionOnVulkan({w_, target});
}

Workload Attention::WithFormula(const std::optional<Term>& formula) const {
  AttentionParams params = w_;
  params.formula = formula;
  return Workload::Make<Attention>(params);
}

std::optional<int64_t> Attention::PrologueColumns(const Sizes& open_sizes) const {
  const HeadStrides s =
      (open_sizes.empty() ? AttentionSizes::Of(w_) : AttentionSizes::Of(open_sizes)).query;
  const bool has_whole_rows =
      std::ranges::all_of(Sizes{s.start, s.batch, s.head, s.position},
                          [&](const Size& x) { return ContentOf(x) % w_.d == 0; });
  return has_whole_rows && w_.dtype.data == Element::kF32 ? std::optional(w_.d) : std::nullopt;
}

Workload Attention::Resized(const Shape& sizes) const {
  AttentionParams params = w_;
  for (size_t i = 0; int64_t* const size : {&params.batch, &params.q, &params.kv})
    *size = std::max<int64_t>(sizes.at(i++), 1);
  return Workload::Make<Attention>(params);
}

OperationKind AttentionKind() {
  return {"attention",
          {"q", "kv", "heads", "d"},
          {"dv", "kv_heads", "batch", "causal", "layout", "softmax", "dtype"},
          "q=512,kv=512,heads=8,d=64",
          ParseAttention};
}

}  // namespace tiletune
