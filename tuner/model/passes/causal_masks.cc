#include "tuner/model/passes/causal_masks.h"

#include <algorithm>
#include <cmath>

#include "tuner/model/graph/interpreter.h"
#include "tuner/model/passes/attention_pattern.h"

namespace tiletune::model {
namespace {

using enum Function;

// A comparison of the two positions, which may lie under other masks.
bool TakeComparison(Term& score, const Sizes& shape) {
  const Terms at = PositionsIn(shape);
  const Term lead = at[kKeyAxis] - at[kQueryAxis] - (shape[kKeyAxis] - shape[kQueryAxis]);
  for (Term part = score; part.Calls(kSelect) && ValueOf(part[1]) == -HUGE_VAL;
       part = Term(part[2])) {
    if (!part[0].Calls(kLess) || AsIndex(part[0][0]) == std::nullopt ||
        AsIndex(part[0][1]) == std::nullopt)
      continue;
    if (*AsIndex(part[0][1]) - *AsIndex(part[0][0]) != lead) continue;
    score = Replace(score, part, part[2]);
    return true;
  }
  return false;
}

// What it is for all the hidden keys, or for all the others, if that is plain from its formula.
std::optional<double> ValueOnSide(const Term& masked, const Sizes& shape, bool is_hidden) {
  const Term last_seen = PositionsIn(shape)[kQueryAxis] + (shape[kKeyAxis] - shape[kQueryAxis]);
  const Term distance = PositionOn(kSizeAxis, shape[kKeyAxis].high());
  return ValueOf(Substitute(
      masked, {{kKeyAxis, is_hidden ? last_seen + 1 + distance : last_seen - distance}}));
}

}  // namespace

bool CausalMasks::Take(Term& score, const Sizes& shape) {
  if (TakeComparison(score, shape)) return true;
  if (!score.Calls(kAdd) && !score.Calls(kSelect)) return false;
  if (std::ranges::count_if(score.args(), HasRawScore) != 1) return false;
  const Term kept = *std::ranges::find_if(score.args(), HasRawScore);
  if (kept.element() != Element::kF32 || !IsAtMost(shape[kQueryAxis], shape[kKeyAxis]))
    return false;
  // The lowest float hides a key too, unless another mask may bring the rest of a row as low.
  const double hidden = TensorsRead(kept).size() == 1 && kept.axes() == 0 ? -1e38 : -HUGE_VAL;
  const auto passes = [&](double value) {
    return IsCausal(Replace(score, kept, Like(kept, value)), shape, value, hidden);
  };
  if (!passes(0) || (score.Calls(kSelect) && !passes(1))) return false;
  score = kept;
  return true;
}

bool CausalMasks::IsCausal(const Term& masked, const Sizes& shape, double visible, double hidden) {
  const Terms reads = TensorsRead(masked);
  const auto is_constant = [&](const Term& read) {
    return graph_[read.As<Read>()->tensor].is_constant;
  };
  if (masked.axes() != (Only(kQueryAxis) | Only(kKeyAxis)) ||
      !std::ranges::all_of(reads, is_constant))
    return false;
  if (reads.empty() && ValueOnSide(masked, shape, false) == visible &&
      ValueOnSide(masked, shape, true).value_or(0) <= hidden)
    return true;
  const Map map{{1, 1, shape[kQueryAxis], shape[kKeyAxis]}, masked};
  if (!map.is_fixed()) return false;
  const auto [entry, is_new] = known_.try_emplace({masked.digest(), visible, hidden});
  if (!is_new) return entry->second;
  const SharedTensor values = Interpreter(graph_).Compute(graph_.Add(map));
  const int64_t keys = values->shape[kKeyAxis];
  const int64_t past = keys - values->shape[kQueryAxis];
  for (int64_t i = 0; i < std::ssize(*values); ++i) {
    if (i % keys > i / keys + past ? !(values->At(i) <= hidden) : values->At(i) != visible)
      return false;
  }
  return entry->second = true;
}

}  // namespace tiletune::model
