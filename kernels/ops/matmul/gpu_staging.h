// Staging copies one step of an operand into shared memory, where all of a workgroup's threads can
// reuse it. It costs two barriers a step, and loses where few threads share a value or where shared
// memory is only the ordinary cache, as on Mali.
//
// The copy is in two halves, so that the next step's loads can be in flight during this step's
// multiplies. The barriers are the caller's.
#pragma once

#include <string>
#include <vector>

#include "kernels/ops/matmul/gpu_operand.h"

namespace tiletune {

class Staging {
 public:
  Staging(Builder& b, const std::string& name, GpuPanel source, const StagedBlock& block,
          int64_t threads);

  // Loads this thread's share of the step that starts at `k` into registers.
  void Fetch(Builder& b, const Expr& k, bool may_pass_end) const;

  // Stores them.
  void Commit(Builder& b) const;

  // The copy, whose depth counts from the start of the step.
  const GpuPanel& panel() const { return shared_; }

 private:
  struct Transfer {
    // False for threads that the last round has no vector for.
    Expr is_needed;
    GpuLine line;
    Expr k;
    Address to;
    ir::Register held;
  };

  GpuPanel source_;
  GpuPanel shared_;
  std::vector<Transfer> transfers_;
};

}  // namespace tiletune
