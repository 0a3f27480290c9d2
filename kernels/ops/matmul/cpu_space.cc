#include "kernels/ops/matmul/cpu_space.h"

#include <algorithm>

#include "kernels/gen/work_items.h"
#include "kernels/ops/matmul/cpu_choices.h"
#include "kernels/ops/matmul/cpu_cost.h"
#include "kernels/ops/matmul/cpu_knobs.h"
#include "kernels/ops/matmul/register_tile.h"
#include "kernels/ops/matmul/row_reader.h"

namespace tiletune {
namespace {

constexpr int64_t kMaxMultipliesInLoop = 2048;

bool HasKnownGroup(const CpuSchedule& s) { return std::ranges::count(kGroups, s.group) > 0; }

bool HasFewEnoughParts(const MatmulProblem& p, const Parts& parts) {
  const MatmulParams& w = p.params;
  const auto [batch, rows, columns] = parts;
  if (batch * rows > kMaxParts || batch * rows * columns > kMaxParts) return false;
  // An item finds its share by way of these products.
  return p.target.isa.pointer_bits > 32 ||
         std::max({batch * w.batch, rows * w.m, columns * w.n}) <= INT32_MAX;
}

bool IsPipelined(const MatmulProblem& p, const CpuSchedule& s) {
  if (s.pipeline == Pipeline::kNo) return false;
  const Tiling t = MakeTiling(p, s);
  return PipelineTile(t.micro_kernel, t.pipelining, t.rows.size, t.panel, t.unroll) != nullptr;
}

void AddPipelineConstraints(const MatmulProblem& p, std::vector<Constraint>& constraints) {
  constraints.push_back(
      {"pipeline",
       "a pipelined loop needs packed weights of group 1, a tile of 4 to 30 vectors "
       "of sums that leaves registers for its loads, and 2 to 16 steps in a turn",
       [p](const Config& config) {
         const CpuSchedule s = Overlay(config);
         return s.pipeline == Pipeline::kNo || IsPipelined(p, s);
       }});
  constraints.push_back(
      {"pack_data", "only a pipelined loop takes packed data", [](const Config& config) {
         const CpuSchedule s = Overlay(config);
         return !s.pack_data || s.pipeline != Pipeline::kNo;
       }});
}

void AddUnitConstraints(const MatmulProblem& p, std::vector<Constraint>& constraints) {
  constexpr int64_t kMaxSide = 256;
  const int group = StreamingKernelFor(p, Unit::kSme)->depth / MicroKernelFor(p).depth;
  constraints.push_back(
      {"unit",
       fmt::format("a matrix unit needs packed weights of group {}, and a tile of at most {} by {}",
                   group, kMaxSide, kMaxSide),
       [=](const Config& config) {
         const CpuSchedule s = Overlay(config);
         return s.unit == Unit::kVectors ||
                (s.pack && s.group == group && std::min(s.m.tile, p.params.m) <= kMaxSide &&
                 std::min(s.n.tile, p.params.n) <= kMaxSide);
       }});
  constraints.push_back({"filled_unit",
                         "a matrix unit's tile should be two of its vectors wide, or all of n",
                         [p](const Config& config) {
                           const CpuSchedule s = Overlay(config);
                           return s.unit == Unit::kVectors || p.params.panel ||
                                  s.n.tile >= std::min(p.target.sme_vector_bytes / 2, p.params.n);
                         },
                         {"tile_n"}});
}

std::vector<Constraint> Constraints(const MatmulProblem& p) {
  const Isa& isa = p.target.isa;
  const auto on_schedule = [p](auto holds) {
    return [p, holds](const Config& config) { return holds(p, Overlay(config)); };
  };
  static constexpr auto kRows = [](const MatmulProblem& q, const CpuSchedule& s) {
    return Axis::Balanced(q.params.m, s.m.tile).size;
  };
  static constexpr auto kSums = [](const MatmulProblem& q, const CpuSchedule& s) {
    return s.unit == Unit::kVectors ? kRows(q, s) * MainPanel(q, s).vectors() : 0;
  };
  std::vector<Constraint> constraints = {
      {"group", "group must be 1, 2 or 4",
       [](const Config& config) { return HasKnownGroup(Overlay(config)); }},
      {"registers",
       fmt::format("a register tile may have {} vectors of sums, twice what {} holds",
                   2 * isa.registers, isa.name),
       on_schedule([](const MatmulProblem& q, const CpuSchedule& s) {
         return kSums(q, s) <= int64_t{2} * q.target.isa.registers;
       })},
      {"code_size",
       fmt::format("a turn of the inner loop may have {} multiplies", kMaxMultipliesInLoop),
       on_schedule([](const MatmulProblem& q, const CpuSchedule& s) {
         const int64_t steps = CeilDiv(std::min(s.k.tile, q.params.k), MainPanel(q, s).group);
         return kSums(q, s) * steps <= kMaxMultipliesInLoop;
       })},
      PartsConstraint(p, [](const Config& config) { return Overlay(config).parts; }),
      {"no_spills",
       fmt::format("a tile and its operands should fit in {} registers", isa.registers),
       on_schedule([](const MatmulProblem& q, const CpuSchedule& s) {
         if (q.params.panel && kRows(q, s) == 1) return true;  // No tile is smaller.
         if (s.unit != Unit::kVectors || IsPipelined(q, s)) return true;
         return RegistersNeeded(MicroKernelFor(q), kRows(q, s), MainPanel(q, s)) <=
                q.target.isa.registers;
       }),
       {"tile_m", "tile_n"}},
      {"full_vectors",
       "a tile's columns should fill its vectors, or be all of n",
       on_schedule([](const MatmulProblem& q, const CpuSchedule& s) {
         return q.params.panel || s.n.tile >= q.params.n || MainPanel(q, s).width() == s.n.tile;
       }),
       {"tile_n"}},
      {"whole_groups",
       "a turn should take whole groups, or all of k",
       on_schedule([](const MatmulProblem& q, const CpuSchedule& s) {
         return s.k.tile >= q.params.k || s.k.tile % MainPanel(q, s).group == 0;
       }),
       {"tile_k"}},
      {"needless_prefetch",
       "operands that fit in half of L2 need no prefetching, unless they are cold",
       on_schedule([](const MatmulProblem& q, const CpuSchedule& s) {
         const MatmulParams& w = q.params;
         return !s.prefetch.any() || q.has_cold_weights ||
                (w.m * DataBytes(q) + w.n * WeightBytes(q)) * w.k > q.target.l2_bytes / 2;
       }),
       {"prefetch"}},
      {"unused_group",
       "group means nothing with pack=no, so 1 stands for all",
       on_schedule([](const MatmulProblem& /*problem*/, const CpuSchedule& s) {
         return s.pack || s.group == 1;
       }),
       {"group"}},
  };
  if (CanPipeline(p)) AddPipelineConstraints(p, constraints);
  if (UnitsFor(p).size() > 1) AddUnitConstraints(p, constraints);
  if (CanPipeline(p) || UnitsFor(p).size() > 1) {
    constraints.push_back(
        {"own_prefetch",
         "a pipelined loop and a matrix unit take no prefetch, so none stands for all",
         [](const Config& config) {
           const CpuSchedule s = Overlay(config);
           return !s.prefetch.any() || (s.pipeline == Pipeline::kNo && s.unit == Unit::kVectors);
         },
         {"prefetch"}});
  }
  if (p.rows->is_gathered()) {
    constraints.push_back({"gathered_data",
                           "a conv's data is gathered, and so is not prefetched",
                           [](const Config& config) { return !Overlay(config).prefetch.data; },
                           {"prefetch"}});
  }
  if (const std::optional<PanelLayout> panel = p.params.panel) {
    const PanelLayout wanted{std::min(panel->columns, p.params.n), panel->group};
    constraints.push_back({"panel",
                           fmt::format("the packed weight's panel needs tile_n={},group={}",
                                       wanted.columns, wanted.group),
                           on_schedule([wanted](const MatmulProblem& q, const CpuSchedule& s) {
                             return PanelLayoutOf(q, s) == wanted;
                           })});
  }
  return constraints;
}

CostEstimate EstimateSchedule(const MatmulProblem& p, const CpuSchedule& s) {
  const Tiling t = MakeTiling(p, s);
  CpuSchedule clamped = s;
  // With one column tile in a block, the blocks of rows only split a loop in two.
  clamped.m = {t.column_block == 1 && !s.prefetch.data ? 1 : t.row_block, t.rows.size};
  clamped.n = {t.column_block, t.columns.size};
  clamped.k = {t.kc, t.unroll};
  clamped.group = t.panel.group;
  clamped.parts = t.parts;
  return {EstimateCycles(p, s), Spell(ToConfig(p, clamped))};
}

}  // namespace

Constraint PartsConstraint(const MatmulProblem& p, Parts (*parts_of)(const Config&)) {
  const bool is_narrow = p.target.isa.pointer_bits == 32;
  return {"parts",
          fmt::format("there may be {} work items{}", kMaxParts,
                      is_narrow ? ", and an extent times its parts must fit 31 bits" : ""),
          [=](const Config& config) { return HasFewEnoughParts(p, parts_of(config)); }};
}

SpaceDefinition DefineCpuSpace(const MatmulProblem& problem) {
  const auto suggest = [problem](const Config& given, size_t count, const IsAllowed& is_allowed) {
    // An unknown group cannot be estimated, and is left for its constraint to reject.
    if (!HasKnownGroup(Overlay(given)))
      return std::vector<Config>{ToConfig(problem, Overlay(given))};
    return PromisingCpuConfigs(problem, given, count, is_allowed);
  };
  return {CpuKnobs(problem), Constraints(problem), suggest,
          [problem](const Config& config) { return EstimateSchedule(problem, Overlay(config)); }};
}

}  // namespace tiletune
