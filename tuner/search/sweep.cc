#include "tuner/search/sweep.h"

namespace tiletune {
namespace {

constexpr int kMaxDraws = 20000;

}  // namespace

std::optional<Point> GridSweep::Propose(const IsFresh& is_fresh) {
  while (!is_done_) {
    Point point = next_;
    is_done_ = !space_.Advance(next_);
    if (is_fresh(point)) return point;
  }
  return std::nullopt;
}

std::optional<Point> RandomSweep::Propose(const IsFresh& is_fresh) {
  for (int draw = 0; draw < kMaxDraws; ++draw) {
    Point point = space_.Random(random_);
    if (is_fresh(point)) return point;
  }
  return rest_.Propose(is_fresh);
}

}  // namespace tiletune
