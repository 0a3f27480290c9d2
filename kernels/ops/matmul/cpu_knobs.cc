#include "kernels/ops/matmul/cpu_knobs.h"

#include "kernels/gen/knob_table.h"
#include "kernels/ops/matmul/cpu_choices.h"

namespace tiletune {
namespace {

constexpr std::array<std::string_view, 3> kPipelineWords = {"no", "a53", "a55"};

std::vector<Value> Groups(const MatmulProblem& p) {
  return p.params.panel ? std::vector<Value>{Factors{p.params.panel->group}} : EachOf(kGroups);
}

// Add rows at the end: the log spells configs in this order, and a search takes the first two knobs
// for the register tile.
const KnobTable<MatmulProblem, CpuSchedule>& CpuKnobTable() {
  using S = CpuSchedule;
  static const KnobTable<MatmulProblem, S> kTable = {
      {.name = "tile_m",
       .meanings = {"row tiles in a cache block", "most rows in a register tile"},
       .field = [](S& s) { return KnobField(s.m.block, s.m.tile); },
       .values = FitRows,
       .extent = [](const MatmulProblem& p) { return p.params.m; }},
      {.name = "tile_n",
       .meanings = {"column tiles in a cache block", "columns in a register tile"},
       .field = [](S& s) { return KnobField(s.n.block, s.n.tile); },
       .values = FitColumns,
       .extent = [](const MatmulProblem& p) { return p.params.n; }},
      {.name = "tile_k",
       .meanings = {"loop turns in a cache block", "depth values in a turn"},
       .field = [](S& s) { return KnobField(s.k.block, s.k.tile); },
       .values = FitDepths,
       .extent = [](const MatmulProblem& p) { return p.params.k; }},
      {.name = "pack",
       .meanings = {"whether weights are packed on the way or read in place"},
       .field = [](S& s) { return KnobField(s.pack); },
       .values = [](const MatmulProblem&) { return std::vector<Value>{"yes", "no"}; },
       .applies = [](const MatmulProblem& p) { return !p.params.packs_ahead; }},
      {.name = "group",
       .meanings = {"lanes of a packed vector that each column takes"},
       .field = [](S& s) { return KnobField(s.group); },
       .values = Groups},
      {.name = "prefetch",
       .meanings = {"whose next block is fetched during this one"},
       .field = [](S& s) { return KnobField(s.prefetch); },
       .values = [](const MatmulProblem&) { return Operands::AllValues(); }},
      PartsKnob<S>(),
      {.name = "pipeline",
       .meanings = {"the in-order core by whose rules loads are spread among the multiplies"},
       .field = [](S& s) { return KnobField(s.pipeline, kPipelineWords); },
       .values = [](const MatmulProblem&) { return EachOf(kPipelineWords); },
       .applies = CanPipeline},
      {.name = "pack_data",
       .meanings = {"whether a pipelined loop's data is packed, a block at a time"},
       .field = [](S& s) { return KnobField(s.pack_data); },
       .values = [](const MatmulProblem&) { return EachOf(kNoOrYes); },
       .applies = CanPipeline},
      {.name = "unit",
       .meanings = {"what multiplies: the core's vectors, or its cluster's matrix unit"},
       .field = [](S& s) { return KnobField(s.unit, kUnitWords); },
       .values =
           [](const MatmulProblem& p) {
             return EachOf(std::span(kUnitWords).first(UnitsFor(p).size()));
           },
       .applies = [](const MatmulProblem& p) { return UnitsFor(p).size() > 1; }},
  };
  return kTable;
}

}  // namespace

CpuSchedule Overlay(const Config& config, const CpuSchedule& base) {
  return CpuKnobTable().Overlay(config, base);
}

Config ToConfig(const MatmulProblem& problem, const CpuSchedule& schedule) {
  return CpuKnobTable().ToConfig(problem, schedule);
}

std::vector<Knob> CpuKnobs(const MatmulProblem& problem) {
  return CpuKnobTable().KnobsFor(problem);
}

}  // namespace tiletune
