// What the generators of attention are asked for: out = softmax(scores) x value, where each score
// is a formula of a query times a key.
#pragma once

#include "kernels/ops/operation.h"

namespace tiletune {

// What becomes of a row whose softmax does not exist.
enum class SoftmaxKind : uint8_t {
  // If every key is masked, its weights are zeros.
  kSafe,
  // They are NaN.
  kPlain,
  // They are zeros also if a score is NaN or infinite, as PyTorch's exporter has it.
  kNoNan,
};

// The axes of the scores, on whose positions a formula may depend.
enum ScoreAxis : uint8_t { kBatchAxis, kHeadAxis, kQueryAxis, kKeyAxis };

// In a formula, the query times the key. Its other tensors are numbered from kFirstUnnamed.
inline Term RawScore() { return ReadOperand(kSums, Element::kF32, Indexing::kScalar); }

struct AttentionParams {
  int64_t batch = 1;
  int64_t heads = 1;
  // Neighbouring heads share one of these.
  int64_t kv_heads = 1;
  int64_t q = 1;
  int64_t kv = 1;
  // The size of a head of queries and keys, and of a head of values.
  int64_t d = 1;
  int64_t dv = 1;
  // The last query lines up with the last key.
  bool is_causal = false;
  // Then each tensor is [batch, position, head, size], as a projection makes it.
  bool is_by_token = false;
  SoftmaxKind softmax = SoftmaxKind::kSafe;
  // Keys and values have the weight's type.
  DType dtype;
  // A model's own, in place of a division by the root of d.
  std::optional<Term> formula;

  int64_t sharers() const { return heads / kv_heads; }
};

// Where the heads of a tensor lie, in its elements. Those of one position are side by side.
struct HeadStrides {
  Size start;
  Size batch;
  Size head;
  Size position;
};

// As a kernel has them. A model may leave some open, and have a tensor within a larger one.
struct AttentionSizes {
  Size batch;
  Size q;
  Size kv;
  HeadStrides query;
  HeadStrides key;
  HeadStrides value;
  HeadStrides out;

  // With the tensors laid out as the parameters say.
  static AttentionSizes Of(const AttentionParams& w, const Size& batch, const Size& q,
                           const Size& kv);
  static AttentionSizes Of(const AttentionParams& w) { return Of(w, w.batch, w.q, w.kv); }
  // To and from the operation's list of open sizes.
  static AttentionSizes Of(const Sizes& list);
  Sizes List() const;
};

struct AttentionProblem {
  AttentionParams params;
  Target target;
  AttentionSizes sizes = AttentionSizes::Of(params);
  std::optional<Map> prologue;

  AttentionProblem Opened(const Sizes& list,
                          const std::optional<Map>& its_prologue = std::nullopt) const {
    return {params, target, list.empty() ? sizes : AttentionSizes::Of(list), its_prologue};
  }
};

Generator AttentionOnCpu(const AttentionProblem& problem);
Generator AttentionOnVulkan(const AttentionProblem& problem);

}  // namespace tiletune
