#include "kernels/ops/matmul/gpu_staging.h"

#include <fmt/core.h>

namespace tiletune {

Staging::Staging(Builder& b, const std::string& name, GpuPanel source, const StagedBlock& block,
                 int64_t threads)
    : source_(std::move(source)),
      shared_{.layout = block.Layout(),
              .origin = b.Share(name + "_block", source_.type, block.Size()),
              .type = source_.type} {
  const VectorLayout& layout = source_.layout;
  // Neighbouring threads take neighbouring vectors of one run.
  const bool by_depth = layout.runs_along_depth();
  const int64_t run =
      by_depth ? block.depth / layout.depth_lanes : block.outers / layout.outer_lanes;
  for (int64_t first = 0; first < block.Vectors(); first += threads) {
    const Expr is_needed = Below(b.slot() + first, first + threads, block.Vectors());
    // Where a round is whole runs, the rounds differ by constants, which need no registers.
    const bool is_regular = first % run == 0;
    const Expr index = is_regular ? b.slot() : b.slot() + first;
    const Expr along = index % run;
    const Expr across = Select(is_needed, index / run + (is_regular ? first / run : 0), 0);
    const Expr outer = (by_depth ? across : along) * layout.outer_lanes;
    const Expr k = (by_depth ? along : across) * layout.depth_lanes;
    const std::string prefix = fmt::format("{}{}_", name, transfers_.size());
    transfers_.push_back(
        {.is_needed = is_needed,
         .line = source_.Line(b, prefix + "from", outer),
         .k = b.Let(prefix + "k", k),
         .to = b.Let(prefix + "to",
                     shared_.Start(b, outer) + k * shared_.layout.depth_stride.fixed()),
         .held = b.Declare(prefix + "held", ir::Splat(0, {source_.type, layout.lanes()}))});
  }
}

void Staging::Fetch(Builder& b, const Expr& k, bool may_pass_end) const {
  for (const Transfer& transfer : transfers_) {
    b.Set(transfer.held, source_.Vector(b, transfer.line, k + transfer.k, may_pass_end));
  }
}

void Staging::Commit(Builder& b) const {
  for (const Transfer& transfer : transfers_) {
    b.If(transfer.is_needed,
         [&] { b.Store(transfer.to, transfer.held.Get(), transfer.held.type.lanes); });
  }
}

}  // namespace tiletune
