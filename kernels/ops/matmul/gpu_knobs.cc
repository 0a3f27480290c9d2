#include "kernels/ops/matmul/gpu_knobs.h"

#include "kernels/gen/knob_table.h"
#include "kernels/ops/matmul/gpu_choices.h"

namespace tiletune {
namespace {

std::vector<Value> NoOrYes(const MatmulProblem& /*problem*/) { return EachOf(kNoOrYes); }

// With weights in blocks, the format decides how K is walked and what is loaded.
bool HasPlainWeights(const MatmulProblem& p) { return !p.params.dtype.has_blocks(); }

// Add rows at the end: the log spells configs in this order, and a search takes the first two knobs
// for the register tile.
const KnobTable<MatmulProblem, GpuSchedule>& GpuKnobTable() {
  using S = GpuSchedule;
  static const KnobTable<MatmulProblem, S> kTable = {
      {.name = "tile_m",
       .meanings = {"threads down a workgroup", "rows for each"},
       .field = [](S& s) { return KnobField(s.rows.threads, s.rows.each); },
       .values = FitGpuRows,
       .extent = [](const MatmulProblem& p) { return p.params.m; }},
      {.name = "tile_n",
       .meanings = {"threads across a workgroup", "columns for each"},
       .field = [](S& s) { return KnobField(s.columns.threads, s.columns.each); },
       .values = FitGpuColumns,
       .extent = [](const MatmulProblem& p) { return p.params.n; }},
      {.name = "tile_k",
       .meanings = {"loop turns in a staged step", "depth values in a turn"},
       .field = [](S& s) { return KnobField(s.turns, s.unroll); },
       .values = FitGpuDepths,
       .extent = [](const MatmulProblem& p) { return GpuDepth(p.params); },
       .applies = HasPlainWeights},
      {.name = "split_k",
       .meanings = {"threads that share each sum"},
       .field = [](S& s) { return KnobField(s.split); },
       .values = FitGpuSplits},
      {.name = "vector",
       .meanings = {"most values in a load or a store"},
       .field = [](S& s) { return KnobField(s.vector); },
       .values = [](const MatmulProblem&) { return EachOf(kGpuVectors); },
       .applies = HasPlainWeights},
      {.name = "pack",
       .meanings = {"whether a dispatch packs the weights first"},
       .field = [](S& s) { return KnobField(s.pack); },
       .values = [](const MatmulProblem&) { return std::vector<Value>{"yes", "no"}; },
       .applies = [](const MatmulProblem& p) { return !p.params.packs_ahead; }},
      {.name = "group",
       .meanings = {"depth values side by side in a packed weight"},
       .field = [](S& s) { return KnobField(s.group); },
       .values = [](const MatmulProblem&) { return EachOf(kSearchedGroups); },
       .applies = HasPlainWeights},
      {.name = "stage",
       .meanings = {"what goes through shared memory"},
       .field = [](S& s) { return KnobField(s.stage); },
       .values = [](const MatmulProblem&) { return Operands::AllValues(); },
       .applies = HasPlainWeights},
      {.name = "pad",
       .meanings = {"whether staged rows are a vector longer"},
       .field = [](S& s) { return KnobField(s.pad); },
       .values = NoOrYes,
       .applies = HasPlainWeights},
      {.name = "prefetch",
       .meanings = {"whether the next step is loaded during this one"},
       .field = [](S& s) { return KnobField(s.prefetch); },
       .values = NoOrYes,
       .applies = HasPlainWeights},
  };
  return kTable;
}

}  // namespace

GpuSchedule GpuOverlay(const Config& config, const GpuSchedule& base) {
  return GpuKnobTable().Overlay(config, base);
}

Config ToConfig(const MatmulProblem& problem, const GpuSchedule& schedule) {
  return GpuKnobTable().ToConfig(problem, schedule);
}

std::vector<Knob> GpuKnobs(const MatmulProblem& problem) {
  return GpuKnobTable().KnobsFor(problem);
}

}  // namespace tiletune
