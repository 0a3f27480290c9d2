#include "kernels/gen/cpu_knobs.h"

#include "kernels/gen/cpu_choices.h"
#include "kernels/gen/knob_table.h"

namespace tiletune {
namespace {

std::vector<Value> Groups(const Problem& p) {
  return p.workload.panel ? std::vector<Value>{Factors{p.workload.panel->group}} : EachOf(kGroups);
}

// Add rows at the end: the log spells configs in this order, and a search takes the first two knobs
// for the register tile.
const KnobTable<CpuSchedule>& Table() {
  using S = CpuSchedule;
  static const KnobTable<S> kTable = {
      {.name = "tile_m",
       .meanings = {"row tiles in a cache block", "most rows in a register tile"},
       .field = [](S& s) { return KnobField(s.m.block, s.m.tile); },
       .values = FitRows,
       .extent = [](const Workload& w) { return w.m; }},
      {.name = "tile_n",
       .meanings = {"column tiles in a cache block", "columns in a register tile"},
       .field = [](S& s) { return KnobField(s.n.block, s.n.tile); },
       .values = FitColumns,
       .extent = [](const Workload& w) { return w.n; }},
      {.name = "tile_k",
       .meanings = {"loop turns in a cache block", "depth values in a turn"},
       .field = [](S& s) { return KnobField(s.k.block, s.k.tile); },
       .values = FitDepths,
       .extent = [](const Workload& w) { return w.k; }},
      {.name = "pack",
       .meanings = {"whether weights are packed on the way or read in place"},
       .field = [](S& s) { return KnobField(s.pack); },
       .values = [](const Problem&) { return std::vector<Value>{"yes", "no"}; },
       .applies = [](const Problem& p) { return !p.workload.packs_ahead(); }},
      {.name = "group",
       .meanings = {"lanes of a packed vector that each column takes"},
       .field = [](S& s) { return KnobField(s.group); },
       .values = Groups},
      {.name = "prefetch",
       .meanings = {"whose next block is fetched during this one"},
       .field = [](S& s) { return KnobField(s.prefetch); },
       .values = [](const Problem&) { return Operands::AllValues(); }},
      {.name = "parts",
       .meanings = {"work items across the batch", "across the rows", "across the columns"},
       .field = [](S& s) { return KnobField(s.parts.batch, s.parts.rows, s.parts.columns); },
       .values = FitParts,
       .applies = [](const Problem& p) { return p.target.threads > 1; }},
  };
  return kTable;
}

}  // namespace

CpuSchedule Overlay(const Config& config, const CpuSchedule& base) {
  return Table().Overlay(config, base);
}

Config ToConfig(const Problem& problem, const CpuSchedule& schedule) {
  return Table().ToConfig(problem, schedule);
}

std::vector<Knob> CpuKnobs(const Problem& problem) { return Table().KnobsFor(problem); }

}  // namespace tiletune
