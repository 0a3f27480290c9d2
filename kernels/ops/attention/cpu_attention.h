// Attention on a CPU. A tile has queries in its lanes, so that its softmax needs no shuffle, and
// keys and values are read where they lie. Queries too few for a vector, as in decoding, have keys
// there.
#pragma once

#include "kernels/gen/micro_kernels.h"
#include "kernels/ops/attention/params.h"

namespace tiletune {

struct AttentionSchedule {
  // A register tile of scores, and how many of those along the keys make a block.
  int64_t queries = 1;
  int64_t keys = 1;
  int64_t block = 1;
  // A register tile of the output.
  int64_t rows = 1;
  int64_t columns = 1;
  // Whether a head's keys and values are first copied side by side.
  bool pack = false;
  // How many ways the heads of keys, and the queries of each, are shared out among threads.
  int64_t head_parts = 1;
  int64_t query_parts = 1;
};

// It takes pairs of bfloat16s, or else floats.
MicroKernel MicroKernelFor(const AttentionProblem& problem);

// Narrow keys and values are always packed, as a tile would otherwise widen each of them alone.
inline bool CanReadInPlace(const AttentionProblem& p) { return p.params.dtype == DType(); }

// The last queries, which would fill too little of a vector.
Size LoneQueries(const Size& q, int lanes);

// Within the extents, and in whole vectors.
AttentionSchedule Clamped(const AttentionProblem& problem, AttentionSchedule schedule);

Plan GenerateCpuAttention(const AttentionProblem& problem, const AttentionSchedule& schedule);

}  // namespace tiletune
