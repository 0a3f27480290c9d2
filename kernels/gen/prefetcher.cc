#include "kernels/gen/prefetcher.h"

#include "common/arithmetic.h"
#include "kernels/gen/plan.h"

namespace tiletune {
namespace {

// Shares are rounded up, so the last tiles may find nothing left. They repeat the last share.
Expr ShareStart(const Region& region, const Expr& turn, int64_t share) {
  return Min(turn * share, region.runs * region.run - share);
}

}  // namespace

Prefetcher::Prefetcher(Builder& b, const Region& region, const Expr& turn, int64_t turns,
                       const Expr& first_k, int64_t depth)
    : region_{b.Let("next", region.start), region.runs, region.run, region.stride, region.level},
      values_per_depth_(CeilDiv(region.runs * region.run, turns * depth)),
      origin_(b.Let("share", ShareStart(region, turn, depth * values_per_depth_) -
                                 first_k * values_per_depth_)) {}

void Prefetcher::Advance(Builder& b, const Expr& k, int values) const {
  const int64_t gap = region_.runs == 1 ? 0 : region_.stride - region_.run;
  const int64_t line = kLineBytes / SizeOf(region_.start.buffer.element);
  const Expr done = b.Let("done", origin_ + k * values_per_depth_);
  for (int64_t at = 0; at < values * values_per_depth_; at += line) {
    b.Prefetch(region_.start + (done + at) / region_.run * gap + done + at, region_.level);
  }
}

}  // namespace tiletune
