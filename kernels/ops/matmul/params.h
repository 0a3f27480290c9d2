// What the generators of a matmul are asked for:
// out[m,n] = epilogue(data[m,k] x weight[n,k]^T), all row-major.
#pragma once

#include "common/arithmetic.h"
#include "kernels/ops/operation.h"

namespace tiletune {

enum class Layout : uint8_t { kNK, kKN };

// The form of a packed weight, which is otherwise the search's to choose.
struct PanelLayout {
  int64_t columns = 1;
  // Lanes of a vector that each column takes.
  int64_t group = 1;

  auto operator<=>(const PanelLayout&) const = default;
};

struct MatmulParams {
  // Then the weight is constant, and is packed once. Otherwise it arrives as it is at each call.
  bool packs_ahead = false;
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  // A leading dimension of data, weight, residual and out. The bias is shared.
  int64_t batch = 1;
  Layout layout = Layout::kNK;
  DType dtype;
  Epilogue epilogue;
  // Kernels that have the same can share one packed weight, whatever their m.
  std::optional<PanelLayout> panel;
};

// As a kernel has them. They are the parameters' own, unless a model has left some open.
struct MatmulSizes {
  Size batch;
  Size m;
  Size n;
  Size k;
  // From one matrix of a weight that is not packed to the next. A cache leaves room between them.
  Size weight_stride = n * k;

  static MatmulSizes Of(const MatmulParams& w) { return {w.batch, w.m, w.n, w.k}; }
  // To and from an operation's list of open sizes, which starts with these.
  static MatmulSizes Of(const Sizes& list) { return {list[0], list[1], list[2], list[3], list[4]}; }
  Sizes List() const { return {batch, m, n, k, weight_stride}; }

  Size outputs() const { return batch * m * n; }
};

class RowReader;

struct MatmulProblem {
  MatmulParams params;
  std::shared_ptr<const RowReader> rows;
  Target target;
  bool has_cold_weights = false;
  MatmulSizes sizes = MatmulSizes::Of(params);
  std::optional<Map> prologue;
};

inline constexpr const char* kDataZeroPoint = "data_zero_point";
// Of a weight in blocks.
inline constexpr const char* kBlockScale = "scale";
inline constexpr const char* kWeightZeroPoint = "weight_zero_point";

// In each column.
inline int64_t BlockCount(const MatmulParams& w) { return CeilDiv(w.k, w.dtype.weight.block); }
inline int64_t ZeroPointBytes(const MatmulParams& w) {
  return CeilDiv(BlockCount(w) * w.dtype.weight.bits, 8);
}

inline Element OutputElement(const MatmulParams& w) { return OutputElement(w.epilogue, w.dtype); }

// The type in which sums wait between blocks of depth, and in which the epilogue takes them.
inline ir::Scalar WholeSumType(const MatmulParams& w) {
  return w.dtype.is_integer() ? ir::Scalar::kI32 : ir::Scalar::kF32;
}

// Whether they can wait in the output. If not, they need a buffer of its shape.
inline bool SumsFitOutput(const MatmulParams& w) {
  return ir::ScalarOf(OutputElement(w)) == WholeSumType(w);
}

inline Temporary PartialSums(const MatmulProblem& p) {
  return {"partial_sums", p.sizes.outputs().high() * SizeOf(WholeSumType(p.params))};
}

// As it is stored. Only integers have one.
inline std::optional<Expr> BindDataZeroPoint(Builder& b, const DType& dtype) {
  if (!dtype.is_integer()) return std::nullopt;
  return b.Let(kDataZeroPoint, LoadVector(b.Bind(kDataZeroPoint, ir::ScalarOf(dtype.data)), 1, 1));
}

}  // namespace tiletune
