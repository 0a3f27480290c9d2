// ONNX Runtime's operators on weights that are quantised in blocks.

#include <bit>

#include "tuner/model/graph/codes.h"
#include "tuner/model/operators/operators.h"
#include "tuner/model/operators/products.h"

namespace tiletune::model {
namespace {

// The least precision that MatMulNBits's accuracy_level can allow its data.
constexpr int64_t kByteAccuracy = 4;

int BitsOf(Op& op) {
  const int64_t bits = op.Int("bits", 4);
  Expect(bits == 2 || bits == 4 || bits == 8, Cause::kUnsupported, "bits={} is not supported",
         bits);
  return static_cast<int>(bits);
}

int64_t PositiveInt(Op& op, const std::string& attribute,
                    std::optional<int64_t> usual = std::nullopt) {
  const int64_t value = op.Int(attribute, usual);
  Expect(value > 0 && value <= kMaxModelElements, "its {} is {}, and must be a positive size",
         attribute, value);
  return value;
}

// Whether it only joins neighbouring axes of the shape, and so has the elements in the same order.
bool Flattens(const Sizes& given, const Sizes& shape) {
  auto next = shape.begin();
  for (const Size& extent : given) {
    Size joined = 1;
    while (joined != extent && next != shape.end()) joined = joined * *next++;
    if (joined != extent) return false;
  }
  return ElementCount(given) == ElementCount(shape);
}

// Some files have these flat.
Array Sized(Op& op, size_t input, const char* name, const Sizes& shape) {
  CheckTensorShape(shape);
  Expect(Flattens(op[input].shape, shape), "its {} has the shape {}, where {} is expected", name,
         FormatDims(op[input].shape), FormatDims(shape));
  return op[input].As(shape);
}

// Along the last axis.
Term PackedCode(const Array& bytes, const Terms& at, int bits) {
  return CodeAt([&](const Term& index) { return bytes(With(at, bytes.rank() - 1, index)); },
                at.back(), bits);
}

struct BlockWeight {
  int64_t n;
  int64_t k;
  int64_t block;
  int bits;
  // Each has a row for each of n.
  Array codes;
  Array scales;
  std::optional<Array> zero_points;
};

BlockWeight ReadBlockWeight(Op& op) {
  BlockWeight w{PositiveInt(op, "N"), PositiveInt(op, "K"), PositiveInt(op, "block_size"),
                BitsOf(op)};
  Expect(op.Int("weight_prepacked", 0) == 0, Cause::kUnsupported,
         "its weight was packed for one GPU; give the original");
  Expect(w.block * w.bits % 8 == 0, "a block of {} does not fill whole bytes", w.block);
  Expect(op[1].element == Element::kU8, "its weight is not uint8");
  Expect(op[2].element == op[0].element, "its scales are not of its input's type");
  const int64_t blocks = CeilDiv(w.k, w.block);
  w.codes = Sized(op, 1, "weight", {w.n, blocks, w.block * w.bits / 8});
  w.codes = w.codes.As({w.n, w.codes.size() / w.n});
  w.scales = Sized(op, 2, "scale", {w.n, blocks});
  if (!op.Has(3)) return w;
  const bool is_packed = op[3].element == Element::kU8;
  Expect(is_packed || op[3].element == op[0].element,
         "its zero points are neither uint8 nor of its input's type");
  w.zero_points =
      Sized(op, 3, "zero point", {w.n, is_packed ? CeilDiv(blocks * w.bits, 8) : blocks});
  return w;
}

bool HasKernel(const BlockWeight& w) {
  return w.bits >= 4 && w.block >= kMinBlock && w.block <= kMaxBlock &&
         std::has_single_bit<uint64_t>(w.block) &&
         (!w.zero_points || w.zero_points->element == Element::kU8);
}

// Of rows of floats.
Array MultiplyByBlocks(Op& op, const Array& rows, const BlockWeight& w, bool quantises_data) {
  MatmulParams params{.packs_ahead = true, .dtype = ParseDType(w.bits == 4 ? "q4" : "q8")};
  params.dtype.weight.block = static_cast<int>(w.block);
  params.dtype.weight.scale = w.scales.element;
  params.dtype.weight.has_zero_points = w.zero_points.has_value();
  params.dtype.quantises_data = quantises_data;
  std::map<std::string, int> operands = {
      {"data", rows.id}, {kWeight, w.codes.id}, {kBlockScale, w.scales.id}};
  if (w.zero_points) operands[kWeightZeroPoint] = w.zero_points->id;
  return op.Make(CallOf(Workload::Make<Matmul>(params),
                        MatmulSizes{1, rows.shape[0], w.n, w.k}.List(), operands),
                 {rows.shape[0], w.n});
}

// As [k, n]. It is written as DequantizeLinear is, so that a later pass keeps it narrow.
Array Dequantised(Op& op, const BlockWeight& w) {
  const Sizes shape = {w.n, w.k};
  const Term code = Cast(PackedCode(w.codes, PositionsIn(shape), w.bits), Element::kU8);
  const Array codes = op.Make(Value{.source = Map{shape, code},
                                    .element = Element::kU8,
                                    .shape = shape,
                                    .is_nibbles = w.bits <= 4});
  const Size blocks = w.scales.shape[1];
  std::optional<Array> groups;
  if (op.Has(4)) op.CheckIndices(groups.emplace(Sized(op, 4, "g_idx", {w.k})), blocks);
  return op.Make({w.k, w.n}, [&](const Terms& at) {
    const Terms place = {
        at[1], groups ? op.Index((*groups)({at[0]}), blocks) : FloorDivide(at[0], w.block)};
    const Term whole = Cast(codes({at[1], at[0]}), Element::kI32);
    if (w.zero_points && IsReal(w.zero_points->element))
      return (Cast(whole, Element::kF32) - (*w.zero_points)(place)) * w.scales(place);
    const Term zero = w.zero_points ? PackedCode(*w.zero_points, place, w.bits) : 1 << (w.bits - 1);
    return Cast(whole - zero, Element::kF32) * w.scales(place);
  });
}

Arrays MatMulNBits(Op& op) {
  const Array& x = op[0];
  Expect(x.rank() > 0 && (x.element == Element::kF32 || x.element == Element::kF16),
         "its input is not a tensor of floats or halves");
  const BlockWeight w = ReadBlockWeight(op);
  const bool quantises_data = op.Int("accuracy_level", 0) == kByteAccuracy;
  const int last = x.rank() - 1;
  const Array rows = Widened(op, Fitted(op, x, With(x.shape, last, w.k),
                                        fmt::format("its input has the shape {}, where K is {}",
                                                    FormatDims(x.shape), w.k)))
                         .As({ElementCount(Part(x.shape, 0, last)), w.k});
  const bool is_plain = HasKernel(w) && !op.Has(4) && rows.size() != 0;
  const Array sums = (is_plain ? MultiplyByBlocks(op, rows, w, quantises_data)
                               : MatMul(op, {rows}, {Dequantised(op, w)}))
                         .As(With(x.shape, last, w.n));
  if (!op.Has(5)) return {AsResult(op, sums)};
  const Array bias = Sized(op, 5, "bias", {w.n});
  return {AsResult(op, op.Make(sums.shape, [&](const Terms& at) { return sums(at) + bias(at); }))};
}

Arrays GatherBlockQuantized(Op& op) {
  const Array& table = op[0];
  Expect(IsByte(table.element) && IsReal(op[2].element),
         "it needs integers, and scales that are reals");
  Expect(!IsReal(op[1].element), "its indices are not integers");
  const bool is_packed = !op.graph()[table.id].is_nibbles;
  Expect(!op.Has(3) ||
             (op[3].element == table.element && op.graph()[op[3].id].is_nibbles != is_packed),
         "its zero points are not of its data's type");
  const int bits = BitsOf(op);
  const int in_byte = is_packed ? 8 / bits : 1;
  const int last = ToAxis(-1, table.rank());
  const int axis = ToAxis(op.Int("gather_axis", 0), table.rank());
  const int along = ToAxis(op.Int("quantize_axis", 1), table.rank());
  const int64_t block = PositiveInt(op, "block_size", 128);
  Expect(!is_packed || table.element == Element::kU8,
         "its data is int8, and not int4, uint4 or uint8");

  const Sizes whole = With(table.shape, last, table.shape[last] * in_byte);
  const Sizes by_block = With(whole, along, CeilDiv(whole[along], block));
  const Array scales = Sized(op, 2, "scale", by_block);
  const std::optional<Array> zeros =
      op.Has(3) ? std::optional(Sized(op, 3, "zero point",
                                      With(by_block, last, CeilDiv(by_block[last], in_byte))))
                : std::nullopt;
  const auto code = [&](const Array& codes, const Terms& at) {
    return is_packed ? PackedCode(codes, at, bits) : Cast(codes(at), Element::kI32);
  };

  const Size& rows = whole[axis];
  const Array& indices = op[1];
  op.CheckIndices(indices, rows);
  const int end = axis + indices.rank();
  const Sizes shape = Joined(Joined(Part(whole, 0, axis), indices.shape), Part(whole, axis + 1));
  if (indices.size() == 0) return {Filled(op, scales.element, shape, 0)};
  return {op.Make(scales.element, shape, [&](const Terms& at) {
    const Terms which = Part(at, axis, end);
    const Terms from =
        Joined(Joined(Part(at, 0, axis), {op.Index(indices(which), rows)}), Part(at, end));
    const Terms place = With(from, along, FloorDivide(from[along], block));
    const Term zero = zeros ? code(*zeros, place) : (is_packed ? 1 << (bits - 1) : 0);
    return Cast(code(table, from) - zero, Element::kF32) * scales(place);
  })};
}

}  // namespace

OperatorTable BlockOperators() {
  return {{"com.microsoft::GatherBlockQuantized", TakingNibbles(GatherBlockQuantized)},
          {"com.microsoft::MatMulNBits", MatMulNBits}};
}

}  // namespace tiletune::model
