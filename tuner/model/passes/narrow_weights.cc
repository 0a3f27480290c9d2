// A file may store a weight narrow, and widen it on the way to its product. To fold that constant
// would lose what the file gained, so the formula of each weight is traced back to what is stored.

#include <algorithm>

#include "tuner/model/graph/codes.h"
#include "tuner/model/graph/interpreter.h"
#include "tuner/model/passes/packed_weights.h"
#include "tuner/model/passes/passes.h"

namespace tiletune::model {
namespace {

constexpr size_t kMaxTracedTerms = 200;

// Of a weight's positions.
constexpr int kColumnAxis = 1;
constexpr int kDepthAxis = 2;
constexpr int kChannelAxis = 3;

// With the formulas of the constants that it reads put in, as far as `is_wanted` says.
Term FromConstants(const Graph& graph, const Term& term, bool (*is_wanted)(const Value&)) {
  return Traced(graph, term, kMaxTracedTerms, [&](const Term& read) {
    const Value& value = graph[read.As<Read>()->tensor];
    return value.is_constant && is_wanted(value);
  });
}

bool IsAnything(const Value& /*value*/) { return true; }
bool IsFloat(const Value& value) { return value.element == Element::kF32; }

// Whether it reads codes or halves, and does no more to them than unpack and scale.
bool Widens(const Term& term) {
  const auto is_narrow = [](const Term& read) {
    return IsByte(read.element()) || read.element() == Element::kF16;
  };
  const auto is_costly = [](const Term& part) {
    return part.As<Call>() != nullptr && part.As<Call>()->function > Function::kCast;
  };
  return std::ranges::any_of(TensorsRead(term), is_narrow) &&
         std::ranges::none_of(Subterms(term), is_costly);
}

// The formula of a constant from what is stored, if that is much smaller and yet has a code for
// each element.
std::optional<Map> FromNarrower(const Graph& graph, int id) {
  const Sizes& shape = graph[id].shape;
  const Term term = FromConstants(graph, ReadInOrder(graph, id, shape), IsAnything);
  int64_t stored = 0;
  for (const Term& read : TensorsRead(term))
    stored += graph[read.As<Read>()->tensor].bytes().fixed();
  const int64_t wide = graph[id].bytes().fixed();
  const bool pays = wide - stored > std::max(kNegligibleBytes, wide / 4) &&
                    4 * stored >= graph[id].size().fixed();
  return pays && Widens(term) ? std::optional(Map{shape, term}) : std::nullopt;
}

// A weight that is (code - zero) x scale. The first two are int32s from 0 up.
struct Affine {
  Term code;
  Term zero;
  Term scale;
  int bits;

  int middle() const { return 1 << (bits - 1); }
};

std::optional<Affine> AsAffine(const Graph& graph, const Term& steps, const Term& scale) {
  if (!steps.Calls(Function::kCast)) return std::nullopt;
  const Term whole = Cast(steps[0], Element::kI32);
  const bool has_zero = whole.Calls(Function::kSub);
  const Term code = has_zero ? whole[0] : whole;
  if (!code.Calls(Function::kCast) || code[0].As<Read>() == nullptr || !IsByte(code[0].element()))
    return std::nullopt;
  const int bits = graph[code[0].As<Read>()->tensor].is_nibbles ? 4 : 8;
  const int shift = IsSigned(code[0].element()) ? 1 << (bits - 1) : 0;
  return Affine{code + shift, (has_zero ? whole[1] : Like(code, 0)) + shift, scale, bits};
}

std::optional<Affine> AsAffine(const Graph& graph, const Term& weight) {
  if (!weight.Calls(Function::kMul)) return AsAffine(graph, weight, Like(weight, 1));
  const std::optional<Affine> usual = AsAffine(graph, weight[0], weight[1]);
  return usual ? usual : AsAffine(graph, weight[1], weight[0]);
}

// Whether it changes along K only from one such block to the next.
bool IsEvenIn(const Term& term, int64_t block) {
  const Term rest = Rewrite(term, [&](const Term& part) {
    const auto* const quotient = part.As<Quotient>();
    const bool counts_blocks = quotient != nullptr && quotient->divisor % block == 0 &&
                               part[0].As<Position>() != nullptr && AxisOf(part[0]) == kDepthAxis;
    return counts_blocks ? Term(0) : part;
  });
  return !rest.Uses(kDepthAxis) && !rest.Uses(kChannelAxis);
}

// Of those that the weight allows, the one that takes the fewest bytes.
std::optional<int> ChooseBlock(const Affine& w, int64_t k) {
  constexpr int kScaleBits = 32;
  const auto bits_with = [&](int block) {
    return CeilDiv(k, block) * (block * w.bits + kScaleBits);
  };
  std::optional<int> best;
  for (int block = kMinBlock; block <= kMaxBlock; block *= 2) {
    const bool is_allowed = IsEvenIn(w.scale, block) && IsEvenIn(w.zero, block);
    if (is_allowed && (!best || bits_with(block) < bits_with(*best))) best = block;
  }
  return best;
}

Term At(const Term& term, const Term& column, const Term& k) {
  return Substitute(term, {{kColumnAxis, column}, {kDepthAxis, k}});
}

// The least and the greatest zero point.
std::pair<double, double> RangeOfZeros(Graph& graph, const FloatProduct& product, const Affine& w,
                                       int block) {
  const Sizes shape = {product.params().n, CeilDiv(product.params().k, block)};
  const Terms at = PositionsIn(shape);
  if (const std::optional<double> only = ValueOf(w.zero)) return {*only, *only};
  const SharedTensor zeros =
      Interpreter(graph).Compute(product.AddConstant(shape, At(w.zero, at[0], at[1] * block)));
  const auto [least, greatest] = std::ranges::minmax(FromBytes<int32_t>(zeros->bytes));
  return {least, greatest};
}

void UseScaledBytes(FloatProduct& product, const Affine& w) {
  const Sizes columns = {product.params().n};
  product.Replace(
      ParseDType("i8w"),
      {{kWeight, product.AddConstant(product.shape(), Cast(w.code - w.middle(), Element::kI8))},
       {"scale", product.AddConstant(columns, At(w.scale, PositionsIn(columns)[0], 0))}});
}

void UseBlocks(FloatProduct& product, const Affine& w, int block, bool has_zero_points) {
  const auto [n, k] = std::pair(product.params().n, product.params().k);
  const int64_t blocks = CeilDiv(k, block);
  // Of `count` codes in each column, so far apart along K.
  const auto packed = [&](const Term& code, int64_t count, int64_t step, int64_t bytes) {
    const Terms at = PositionsIn({n, bytes});
    const auto code_at = [&](const Term& i) {
      return Guarded(i, count, At(code, at[0], i * step), Like(code, 0));
    };
    return product.AddConstant({n, bytes}, ByteAt(code_at, at[1], w.bits));
  };
  const bool has_halves = w.scale.Calls(Function::kCast) && w.scale[0].element() == Element::kF16;
  const Terms at = PositionsIn({n, blocks});
  const Term scale = At(has_halves ? w.scale[0] : w.scale, at[0], at[1] * block);

  DType dtype = ParseDType(w.bits == 4 ? "q4" : "q8");
  dtype.weight.block = block;
  dtype.weight.scale = scale.element();
  dtype.weight.has_zero_points = has_zero_points;
  std::map<std::string, int> operands = {
      {kWeight, packed(w.code, k, 1, blocks * dtype.weight.block_bytes())},
      {kBlockScale, product.AddConstant({n, blocks}, scale)}};
  if (has_zero_points)
    operands[kWeightZeroPoint] = packed(w.zero, blocks, block, CeilDiv(blocks * w.bits, 8));
  product.Replace(dtype, operands);
}

// The scale then multiplies sums, which rounds otherwise.
bool UseCodes(Graph& graph, FloatProduct& product, const Term& weight) {
  const std::optional<Affine> w =
      product.can_have_scales() ? AsAffine(graph, weight) : std::nullopt;
  const std::optional<int> block = w ? ChooseBlock(*w, product.params().k) : std::nullopt;
  if (!block) return false;
  const auto [least, greatest] = RangeOfZeros(graph, product, *w, *block);
  const bool has_zero_points = least != w->middle() || greatest != w->middle();
  if (w->bits == 8 && !has_zero_points && !w->scale.Uses(kDepthAxis)) {
    UseScaledBytes(product, *w);
    return true;
  }
  if (!product.can_have_blocks() || least < 0 || greatest >= 2 * w->middle()) return false;
  UseBlocks(product, *w, *block, has_zero_points);
  return true;
}

void KeepNarrow(Graph& graph, int id, FloatProduct product, bool is_strict) {
  if (product.params().dtype != DType()) return;
  const Term weight = FromConstants(graph, product.WeightAt(), IsFloat);
  if (weight.Calls(Function::kCast) && weight[0].element() == Element::kF16)
    return product.Replace(ParseDType("f16w"),
                           {{kWeight, product.AddConstant(product.shape(), weight[0])}});
  if (!is_strict && UseCodes(graph, product, weight)) return;
  // With no kernel for it, it is widened at each run.
  const int wide = product.AddConstant(product.shape(), product.WeightAt());
  if (const std::optional<Map> widening = FromNarrower(graph, wide))
    product.Replace({}, {{kWeight, graph.AddStep(*widening, {graph[id].location.node})}});
}

// Empty unless each is a half exactly.
std::optional<Tensor> AsHalves(const Tensor& floats) {
  Tensor halves = Tensor::Zeros(Element::kF16, floats.shape);
  for (size_t i = 0, size = floats.size(); i < size; ++i) {
    halves.Set(i, floats.At(i));
    // Some GPUs flush a half that is denormal.
    if (halves.At(i) != floats.At(i) ||
        (floats.At(i) != 0 && std::abs(floats.At(i)) < kMinNormalHalf))
      return std::nullopt;
  }
  return halves;
}

}  // namespace

void KeepWeightsNarrow(Graph& graph, Math math) {
  for (const int id : graph.Steps()) {
    if (std::optional<FloatProduct> product = FloatProduct::Find(graph, id))
      KeepNarrow(graph, id, *std::move(product), math == Math::kStrict);
    if (graph[id].As<Map>() == nullptr) continue;
    Map map = *graph[id].As<Map>();
    for (const int table : TablesOf(graph, map)) {
      if (const std::optional<Map> widening = FromNarrower(graph, table))
        map.term = Inline(map.term, table, *widening);
    }
    graph.Redefine(id, map);
  }
}

void NarrowScales(Graph& graph) {
  std::map<int, int> halves_of;
  for (const int id : graph.Steps()) {
    const auto* const old = graph[id].As<KernelCall>();
    if (old == nullptr || !old->workload->dtype().has_blocks()) continue;
    KernelCall call = *old;
    const int scales = call.operands.at(kBlockScale);
    const Value& value = graph[scales];
    if (!value.is_constant || value.element != Element::kF32 ||
        value.bytes() < 2 * kNegligibleBytes)
      continue;
    if (!halves_of.contains(scales)) {
      std::optional<Tensor> halves = AsHalves(*Interpreter(graph).Compute(scales));
      if (!halves) continue;
      halves_of[scales] = graph.Add(std::make_shared<const Tensor>(*std::move(halves)));
    }
    MatmulParams params = call.workload.As<Matmul>()->params();
    params.dtype.weight.scale = Element::kF16;
    call.workload = Workload::Make<Matmul>(params);
    call.operands[kBlockScale] = halves_of.at(scales);
    graph.Redefine(id, call);
  }
  // An embedding may share them.
  for (const int id : graph.Steps()) {
    if (graph[id].As<Map>() == nullptr) continue;
    Map map = *graph[id].As<Map>();
    for (const int table : TablesOf(graph, map)) {
      const Sizes& shape = graph[table].shape;
      if (halves_of.contains(table))
        map.term =
            Inline(map.term, table,
                   {shape, Cast(ReadInOrder(graph, halves_of.at(table), shape), Element::kF32)});
    }
    graph.Redefine(id, map);
  }
}

}  // namespace tiletune::model
