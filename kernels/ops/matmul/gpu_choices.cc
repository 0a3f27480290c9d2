#include "kernels/ops/matmul/gpu_choices.h"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/core.h>
#include "common/arithmetic.h"
#include "kernels/ops/matmul/gpu_cost.h"
#include "kernels/ops/matmul/gpu_knobs.h"

namespace tiletune {
namespace {

// With more, the code that adds up the parts can take lavapipe a minute to compile.
constexpr int64_t kMaxSplitSums = 64;

// Powers of two, up to the first that covers the extent.
std::vector<int64_t> Doublings(int64_t extent, int64_t most) {
  std::vector<int64_t> sizes = {1};
  while (sizes.back() < extent && sizes.back() * 2 <= most) sizes.push_back(sizes.back() * 2);
  return sizes;
}

std::vector<Value> FitSpreads(int64_t extent, int64_t max_threads) {
  std::vector<Value> values;
  for (const int64_t each : Doublings(extent, 16)) {
    for (const int64_t threads : Doublings(CeilDiv(extent, each), max_threads)) {
      values.emplace_back(Factors{threads, std::min(each, extent)});
    }
  }
  return values;
}

// Each register tile, in workgroups of about the usual size.
std::vector<GpuSchedule> Shapes(const MatmulProblem& p) {
  const MatmulParams& w = p.params;
  const int64_t usual = std::min(CharacterOf(p.target).usual_threads, p.target.gpu->threads);
  const std::vector<Value> splits = FitGpuSplits(p);
  std::vector<GpuSchedule> shapes;
  for (const int64_t rows : Doublings(w.m, 16)) {
    for (const int64_t columns : Doublings(w.n, 16)) {
      for (const Value& value : splits) {
        const int64_t split = std::get<Factors>(value)[0];
        if (split > 1 && rows * columns > kMaxSplitSums) continue;
        const int64_t left = std::max<int64_t>(usual / split, 1);
        const int64_t max_across = Doublings(CeilDiv(w.n, columns), left).back();
        const int64_t square = int64_t{1} << std::ilogb(left) / 2;
        const int64_t down =
            Doublings(CeilDiv(w.m, rows), std::max(square, left / max_across)).back();
        shapes.push_back({.rows = {down, std::min(rows, w.m)},
                          .columns = {std::min(max_across, left / down), std::min(columns, w.n)},
                          .unroll = CharacterOf(p.target).unroll,
                          .split = split,
                          .vector = 4});
      }
    }
  }
  return shapes;
}

std::vector<GpuSchedule> Forms(const MatmulProblem& p, GpuSchedule s) {
  if (p.params.dtype.has_blocks()) return {s};
  std::vector<GpuSchedule> forms;
  const auto add_direct_and_staged = [&](GpuSchedule form) {
    form.unroll = std::max(form.unroll, form.group);
    forms.push_back(form);
    // Where registers are few, a shorter turn leaves room for a larger tile.
    for (GpuSchedule shorter = form; p.target.gpu->registers > 0 && shorter.unroll > form.group;) {
      shorter.unroll /= 2;
      forms.push_back(shorter);
    }
    if (form.split > 1) return;
    form.stage = {.weight = true, .data = true};
    form.pad = true;
    form.prefetch = true;
    form.unroll = 4 * CharacterOf(p.target).unroll;
    forms.push_back(form);
  };
  for (const int group : kSearchedGroups) {
    s.group = group;
    add_direct_and_staged(s);
  }
  s.group = 1;
  s.pack = false;
  if (!p.params.packs_ahead) add_direct_and_staged(s);
  return forms;
}

}  // namespace

std::vector<Value> FitGpuRows(const MatmulProblem& p) { return FitSpreads(p.params.m, 32); }
std::vector<Value> FitGpuColumns(const MatmulProblem& p) { return FitSpreads(p.params.n, 64); }

std::vector<Value> FitGpuDepths(const MatmulProblem& p) {
  std::vector<Value> values;
  for (const int64_t unroll : Doublings(GpuDepth(p.params), 32)) {
    for (const int64_t turns : Doublings(CeilDiv(GpuDepth(p.params), unroll), 4)) {
      if (turns == 1 || (unroll >= 4 && turns * unroll <= 32)) {
        values.emplace_back(Factors{turns, unroll});
      }
    }
  }
  return values;
}

// Splitting K pays only where the outputs alone leave threads idle, or rows are too few to reuse.
std::vector<Value> FitGpuSplits(const MatmulProblem& p) {
  const MatmulParams& w = p.params;
  const GpuCharacter gpu = CharacterOf(p.target);
  const auto outputs = static_cast<double>(w.batch * w.m * w.n);
  const bool may_pay = w.m <= 16 || outputs < 16 * gpu.busy_threads;
  std::vector<Value> values;
  const int64_t shares = w.dtype.has_blocks() ? BlockCount(w) : GpuDepth(w) / 8;
  for (const int64_t split : Doublings(shares, may_pay ? gpu.usual_threads : 1)) {
    values.emplace_back(Factors{split});
  }
  return values;
}

std::vector<Config> PromisingGpuConfigs(const MatmulProblem& p, const Config& given, size_t count,
                                        const IsAllowed& is_allowed) {
  std::vector<std::pair<double, GpuSchedule>> ranked;
  for (const GpuSchedule& shape : Shapes(p)) {
    for (const GpuSchedule& form : Forms(p, shape)) {
      const GpuSchedule s = GpuOverlay(given, form);
      if (is_allowed(ToConfig(p, s))) ranked.emplace_back(EstimateGpuCost(p, s).cost, s);
    }
  }
  // With all else at its least, a rejection names a limit that the user's own choice breaks.
  if (ranked.empty()) return {ToConfig(p, GpuOverlay(given))};
  std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return entry.first; });

  std::vector<Config> configs;
  std::set<std::string> families;
  for (const auto& [cost, s] : ranked) {
    if (configs.size() == count || cost > 3 * ranked.front().first) break;
    const std::string family = fmt::format("{} {} {} {} {}", s.stage.any(), s.pack, s.group,
                                           s.split > 1, s.rows.each * s.columns.each);
    if (families.insert(family).second) configs.push_back(ToConfig(p, s));
  }
  return configs;
}

}  // namespace tiletune
