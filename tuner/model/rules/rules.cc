#include "tuner/model/rules/rules.h"

#include <array>
#include <numbers>

namespace tiletune::model {
namespace rules {
namespace {

constexpr bool kRounds = true;

// Where dimensions are symbolic, one of these stands in for them, to give each tensor's type and
// rank. With 1, a Squeeze might drop one. An image must be larger than the windows on it.
constexpr std::array<int64_t, 2> kExampleExtents = {2, 96};

Pattern SpelledOutGelu() {
  using std::numbers::sqrt2;
  const Pattern x = Any("x");
  const Pattern gate = Call("Erf", {x / sqrt2 | x * (1 / sqrt2)}) + 1;
  return x * gate * 0.5 | x * 0.5 * gate | x * (gate * 0.5);
}

Pattern SpelledOutLayerNorm() {
  const Pattern x = Any("x");
  const Pattern centred = x - Call("ReduceMean", {x}).As("mean");
  const Pattern square = Call("Pow", {centred, 2}) | centred * centred;
  const Pattern variance = Call("ReduceMean", {square}).As("variance");
  return centred / Call("Sqrt", {variance + Known("epsilon")}) * Known("scale") + Known("bias");
}

// In the order in which they are tried. A rule that looks for a division must come before the one
// that removes it.
std::vector<Rule> Rules() {
  const Pattern x = Any("x");
  const Pattern data = Call("DequantizeLinear", {Any(), Known()}).As("data");
  const Pattern weight = Call("DequantizeLinear", {Any(), Known()}).As("weight");
  const Pattern conv = Call("Conv", {data, weight}).As("conv");
  const Pattern scaled_sums = Call("Cast", {Call("MatMulInteger").As("sums")}) * Known("scale");
  const Pattern scaled_conv = Call("Cast", {Call("ConvInteger")}).As("sums") * Known("scale");
  const auto quantised = [](const Pattern& real) {
    return Call("QuantizeLinear", {real, Known("step"), Known("zero")});
  };
  const Pattern turned = Call("Transpose", {x}).As("inner");
  const Pattern layer = Call("Conv", {Any(), Known("weight")}) |
                        Call("Gemm", {Any(), Known("weight")}) |
                        Call("MatMul", {Any(), Known("weight")});
  return {
      {"identity", Call("Identity", {x}) | Call("Dropout", {x}) | Call("Cast", {x}), Bypass},
      {"constant folding", Call(""), FoldConstants},
      {"transposes merged", Call("Transpose", {turned}), MergeTransposes},
      {"transpose into Gemm", Call("Gemm", {turned}) | Call("Gemm", {Any(), turned}),
       TransposeInGemm},
      {"padding into Conv", Call("Conv", {Call("Pad", {x}).As("pad")}), PadInConv},
      {"GELU", SpelledOutGelu(), MakeGelu, kRounds},
      {"LayerNorm", SpelledOutLayerNorm(), MakeLayerNorm, kRounds},
      {"BatchNorm into weights",
       Call("BatchNormalization",
            {layer.As("layer"), Known("scale"), Known("bias"), Known("mean"), Known("variance")}),
       FoldBatchNorm, kRounds},
      {"clamp before quantising", quantised((Call("Relu", {x}) | Call("Clip", {x})).As("clamp")),
       DropClampBeforeQuantising},
      {"8-bit Conv, requantised", quantised(conv), MakeQuantisedConv, kRounds},
      {"8-bit Conv", Call("Conv", {data, weight}), MakeIntegerConv, kRounds},
      {"8-bit MatMul", Call("MatMul", {data, weight}) | Call("Gemm", {data, weight}),
       MakeIntegerMatMul, kRounds},
      {"8-bit MatMul, requantised", quantised((scaled_sums + Known("bias")) | scaled_sums),
       RequantiseSums, kRounds},
      {"8-bit MaxPool", Call("MaxPool", {data}), PoolBytes},
      {"requantising to the same bytes", quantised(data), KeepBytes},
      {"step into sums", quantised((scaled_conv + Known("bias") | scaled_conv).As("real")),
       FoldStepIntoSums, kRounds},
      {"step into operands", quantised((data + weight | data - weight | data * weight).As("real")),
       FoldStepIntoOperands, kRounds},
      {"division to multiplication", x / Known("divisor"), MultiplyByReciprocal},
  };
}

std::unique_ptr<Lowered> LowerWithExamples(const OnnxGraph& graph) {
  std::unique_ptr<Lowered> best;
  for (const int64_t extent : kExampleExtents) {
    std::map<std::string, int64_t> examples;
    for (const std::string& name : MissingDims(graph)) examples[name] = extent;
    OnnxGraph example = graph;
    SetDims(example, examples);
    std::unique_ptr<Lowered> lowered = Lower(example);
    if (!best || lowered->unsupported.size() < best->unsupported.size()) best = std::move(lowered);
    if (examples.empty() || best->unsupported.empty()) break;
  }
  return best;
}

}  // namespace
}  // namespace rules

// Once a rule has fired, the earlier ones have their turn again before the later ones have theirs.
RuleCounts ApplyRules(OnnxGraph& graph, bool is_strict) {
  const std::vector<rules::Rule> list = rules::Rules();
  const rules::RewriteOptions options{is_strict, MissingDims(graph).empty()};
  RuleCounts counts;
  for (const rules::Rule& rule : list) counts.emplace_back(rule.name, 0);
  counts.emplace_back("dead code", RemoveDeadCode(graph));
  for (int fired = 1; fired > 0;) {
    const std::unique_ptr<Lowered> lowered = rules::LowerWithExamples(graph);
    rules::Rewriter rewriter(graph, *lowered, options);
    fired = 0;
    for (size_t i = 0; i < list.size() && fired == 0; ++i) {
      if (!is_strict || !list[i].rounds) counts[i].second += fired = rewriter.Sweep(list[i]);
    }
    RemoveDeadCode(graph);
  }
  std::erase_if(counts, [](const auto& count) { return count.second == 0; });
  return counts;
}

}  // namespace tiletune::model
