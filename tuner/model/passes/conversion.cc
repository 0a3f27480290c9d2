// --weights, --precision and --act.

#include <algorithm>
#include <cmath>

#include "common/interrupt.h"
#include "tuner/model/graph/codes.h"
#include "tuner/model/graph/interpreter.h"
#include "tuner/model/passes/packed_weights.h"
#include "tuner/model/passes/passes.h"

namespace tiletune::model {
namespace {

// One matrix of a tensor, seen as [n,k].
struct MatrixView {
  SharedTensor tensor;
  int64_t n;
  int64_t k;
  Layout layout;

  double At(int64_t column, int64_t depth) const {
    return tensor->At(layout == Layout::kNK ? column * k + depth : depth * n + column);
  }
};

// The value of largest size becomes the lowest code, as it is the one that has no opposite.
Tensor ChooseScales(const MatrixView& w, int64_t block, int middle) {
  const int64_t blocks = CeilDiv(w.k, block);
  return Tabulate(Element::kF32, {w.n, blocks}, [&](size_t place) {
    const auto i = static_cast<int64_t>(place);
    double extreme = 0;
    for (int64_t k = i % blocks * block; k < std::min((i % blocks + 1) * block, w.k); ++k) {
      const double x = w.At(i / blocks, k);
      if (std::isnan(x) || std::abs(x) > std::abs(extreme)) extreme = x;
    }
    return extreme / -middle;
  });
}

// Halves, unless the largest is out of their range, or so small that the rest would be denormal.
Tensor Narrowed(Tensor scales) {
  constexpr double kLeastLargest = 16 * kMinNormalHalf;
  double largest = 0;
  for (size_t i = 0, size = scales.size(); i < size; ++i)
    largest = std::max(largest, std::abs(scales.At(i)));
  if (largest < kLeastLargest || largest > TraitsOf(Element::kF16).highest) return scales;
  return Tabulate(Element::kF16, scales.shape, [&](size_t i) { return scales.At(i); });
}

// Each is the nearest, plus `offset`, in rows of whole blocks.
Tensor RoundToCodes(const MatrixView& w, const Tensor& scales, int64_t block, int bits,
                    int offset) {
  const int64_t blocks = scales.shape[1];
  const int64_t row_bytes = blocks * block * bits / 8;
  const double middle = 1 << (bits - 1);
  Tensor codes = Tensor::Zeros(offset == 0 ? Element::kI8 : Element::kU8, {w.n, row_bytes});
  for (int64_t i = 0; i < w.n * blocks; ++i, ThrowIfInterrupted()) {
    const double scale = scales.At(i);
    for (int64_t k = i % blocks * block; k < std::min((i % blocks + 1) * block, w.k); ++k) {
      const double steps = std::rint(w.At(i / blocks, k) / scale);
      const int code =
          static_cast<int>(std::isfinite(steps) ? std::clamp(steps, -middle, middle - 1) : 0);
      char& byte = codes.bytes[i / blocks * row_bytes + k * bits / 8];
      byte = static_cast<char>(byte | (code + offset) << k * bits % 8);
    }
  }
  return codes;
}

// A table that the model computes, such as of angles, is no weight.
bool CanRound(const Value& table) {
  const bool is_float = table.element == Element::kF32 || table.element == Element::kF16;
  return is_float && !table.is_exact && table.As<SharedTensor>() != nullptr &&
         table.shape.size() == 2 && table.bytes().fixed() >= kNegligibleBytes &&
         table.shape[1].fixed() >= kUsualBlock;
}

class Converter {
 public:
  Converter(Graph& graph, const Conversion& conversion) : graph_(graph), asked_(conversion) {}

  void Convert(int id) {
    if (graph_[id].As<Map>() != nullptr && !asked_.weights.empty()) ConvertEmbedding(id);
    std::optional<FloatProduct> product = FloatProduct::Find(graph_, id);
    if (product && graph_[product->weight()].is_exact) return;
    if (product && !asked_.weights.empty()) ConvertWeight(*product);
    const auto* const call = graph_[id].As<KernelCall>();
    if (call == nullptr || call->workload.As<Matmul>() == nullptr) return;
    DType dtype = call->workload->dtype();
    if (dtype.has_blocks() && !asked_.act.empty()) {
      dtype.quantises_data = asked_.act == "i8";
      graph_.Redefine(id, Retyped(*call, dtype));
    } else if (asked_.IsNarrowPrecision() && (dtype.name == "f32" || dtype.name == "f16w")) {
      ConvertPrecision(id, *call);
    }
  }

 private:
  struct Blocks {
    DType dtype;
    int codes;
    int scales;
  };

  static KernelCall Retyped(KernelCall call, const DType& dtype) {
    const Matmul& matmul = *call.workload.As<Matmul>();
    MatmulParams params = matmul.params();
    params.dtype = dtype;
    call.workload = matmul.With(params);
    return call;
  }

  int Store(Tensor tensor) { return graph_.Add(std::make_shared<const Tensor>(std::move(tensor))); }

  void CheckFitsHalves(int weight) const {
    const SharedTensor values = Interpreter(graph_).Compute(weight);
    for (size_t i = 0, size = values->size(); i < size; ++i) {
      const double x = values->At(i);
      if (std::isfinite(x) && std::abs(x) > TraitsOf(Element::kF16).highest) {
        // A grouped or batched weight can have no blocks, and becomes halves instead.
        throw InputError("a weight of {:g} is too large for a half; use {}", x,
                         asked_.weights.starts_with('q') ? "--precision bf16 with no --weights"
                                                         : "--weights q8 or --precision bf16");
      }
    }
  }

  int Converted(int value, Element element) {
    if (graph_[value].element == element) return value;
    if (element == Element::kF16 && graph_[value].is_constant) CheckFitsHalves(value);
    const Sizes& shape = graph_[value].shape;
    return graph_.Add(Map{shape, Cast(ReadInOrder(graph_, value, shape), element)},
                      {graph_[value].location.node});
  }

  MatrixView ViewOf(int value, int64_t n, int64_t k, Layout layout) const {
    return {Interpreter(graph_).Compute(value), n, k, layout};
  }

  Blocks ToBlocks(const MatrixView& w) {
    DType dtype = ParseDType(asked_.weights);
    WeightFormat& format = dtype.weight;
    Tensor scales = Narrowed(ChooseScales(w, format.block, format.middle()));
    format.scale = scales.element;
    const int codes = Store(RoundToCodes(w, scales, format.block, format.bits, format.middle()));
    return {dtype, codes, Store(std::move(scales))};
  }

  // What cannot have blocks gets the nearest format that it can have.
  void ConvertWeight(FloatProduct& product) {
    if (asked_.weights == "f16" || !product.can_have_scales()) {
      CheckFitsHalves(product.weight());
      const int halves =
          product.AddConstant(product.shape(), Cast(product.WeightAt(), Element::kF16));
      return product.Replace(ParseDType("f16w"), {{kWeight, halves}});
    }
    const MatmulParams& p = product.params();
    const MatrixView w = ViewOf(product.weight(), p.n, p.k, p.layout);
    if (product.can_have_blocks()) {
      const Blocks blocks = ToBlocks(w);
      return product.Replace(blocks.dtype, {{kWeight, blocks.codes}, {kBlockScale, blocks.scales}});
    }
    Tensor scales = ChooseScales(w, w.k, -INT8_MIN);
    const int codes = Store(RoundToCodes(w, scales, w.k, 8, 0));
    product.Replace(ParseDType("i8w"), {{kWeight, codes}, {"scale", Store(std::move(scales))}});
  }

  // The formula of a table from its narrow form.
  Map NarrowTable(int table) {
    const Sizes shape = graph_[table].shape;
    const Element element = graph_[table].element;
    if (asked_.weights == "f16")
      return {shape, Cast(ReadInOrder(graph_, Converted(table, Element::kF16), shape), element)};
    const auto [dtype, codes, scales] =
        ToBlocks(ViewOf(table, shape[0].fixed(), shape[1].fixed(), Layout::kNK));
    const Terms at = PositionsIn(shape);
    const auto read = [&](int value, const Term& index) {
      return Term(Read{value, graph_[value].shape}, graph_[value].element, {at[0], index});
    };
    const Term code = CodeAt(std::bind_front(read, codes), at[1], dtype.weight.bits);
    const Term scale = Cast(read(scales, FloorDivide(at[1], dtype.weight.block)), Element::kF32);
    return {shape, Cast(Cast(code - dtype.weight.middle(), Element::kF32) * scale, element)};
  }

  // Only a table whose rows are taken as they are. One that a formula reads may hold scales.
  void ConvertEmbedding(int id) {
    Map map = *graph_[id].As<Map>();
    const Term taken = map.term.Calls(Function::kCast) ? map.term[0] : map.term;
    const auto* const read = taken.As<Read>();
    if (read == nullptr || std::ranges::count(TablesOf(graph_, map), read->tensor) == 0) return;
    const int table = read->tensor;
    if (!CanRound(graph_[table])) return;
    if (!tables_.contains(table)) tables_.emplace(table, NarrowTable(table));
    map.term = Inline(map.term, table, tables_.at(table));
    graph_.Redefine(id, map);
  }

  void ConvertPrecision(int id, KernelCall call) {
    // Only floats may have these open.
    if (!call.open_sizes.empty()) {
      const MatmulSizes sizes = MatmulSizes::Of(call.open_sizes);
      if (!sizes.n.is_fixed() || !sizes.k.is_fixed()) return;
    }
    DType dtype = ParseDType(asked_.precision);
    dtype.sum = dtype.data;
    for (const char* name : {"data", kWeight})
      call.operands[name] = Converted(call.operands.at(name), dtype.data);
    call = Retyped(call, dtype);
    if (dtype.data == Element::kF32) return graph_.Redefine(id, call);
    const Sizes shape = graph_[id].shape;
    const int halves = graph_.Add(call, shape, {graph_[id].location.node});
    graph_.Redefine(id, Map{shape, Cast(ReadInOrder(graph_, halves, shape), Element::kF32)});
  }

  Graph& graph_;
  const Conversion& asked_;
  std::map<int, Map> tables_;
};

}  // namespace

void ConvertTypes(Graph& graph, const Conversion& conversion) {
  Converter converter(graph, conversion);
  for (const int id : graph.Steps()) converter.Convert(id);
}

}  // namespace tiletune::model
