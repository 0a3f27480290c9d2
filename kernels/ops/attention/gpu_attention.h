// Attention as a shader. A team of threads has a few queries. For each block, its members score
// different keys, share the weights, and then blend different columns of the values.
#pragma once

#include "kernels/ops/attention/params.h"

namespace tiletune {

struct GpuAttentionSchedule {
  int64_t teams = 1;
  // The queries of a team.
  int64_t rows = 1;
  int64_t members = 1;
  // Those that a member scores in each block.
  int64_t keys = 1;

  int64_t threads() const { return teams * members; }
  int64_t block() const { return members * keys; }
  int64_t shared_bytes() const {
    return teams * rows * (block() + members) * int64_t{sizeof(float)};
  }
};

inline Size Workgroups(const AttentionProblem& p, const GpuAttentionSchedule& s) {
  return p.sizes.batch * p.params.heads * CeilDiv(p.sizes.q, s.teams * s.rows);
}

Plan GenerateGpuAttention(const AttentionProblem& problem, const GpuAttentionSchedule& schedule);

}  // namespace tiletune
