#include "kernels/ops/matmul/gpu_space.h"

#include <algorithm>

#include "common/error.h"
#include "kernels/gen/epilogue.h"
#include "kernels/ops/matmul/gpu_choices.h"
#include "kernels/ops/matmul/gpu_cost.h"
#include "kernels/ops/matmul/gpu_knobs.h"
#include "kernels/ops/matmul/row_reader.h"

namespace tiletune {
namespace {

constexpr int64_t kMaxSums = 256;
constexpr int64_t kMaxMultipliesInTurn = 4096;
constexpr int64_t kMaxStagedByThread = 256;

// Each has its own divisions and tests, and hundreds take a driver a minute to compile.
constexpr int64_t kMaxGathers = 32;

bool HasKnownVectors(const GpuSchedule& s) {
  return std::ranges::count(kGpuVectors, s.vector) > 0 &&
         std::ranges::count(kGpuVectors, s.group) > 0;
}

// Factors may be so large that their product would overflow.
bool IsProductWithin(std::initializer_list<int64_t> factors, int64_t most) {
  for (const int64_t factor : factors) most /= factor;
  return most > 0;
}

std::vector<Constraint> GpuConstraints(const MatmulProblem& p) {
  const GpuLimits& gpu = *p.target.gpu;
  const auto on_schedule = [](auto holds) {
    return [holds](const Config& config) { return holds(GpuOverlay(config)); };
  };
  const auto on_tiling = [&](auto holds) {
    return on_schedule([p, holds](const GpuSchedule& s) { return holds(MakeTiling(p, s)); });
  };
  std::vector<Constraint> constraints = {
      {"vector", "vector and group must be 1, 2 or 4", on_schedule(HasKnownVectors)},
      {"unused_knobs",
       "with stage=none, turns, pad and prefetch mean nothing, and with pack=no nor does group",
       on_schedule([](const GpuSchedule& s) {
         return (s.stage.any() || (s.turns == 1 && !s.pad && !s.prefetch)) &&
                (s.pack || s.group == 1);
       }),
       {"tile_k", "pad", "prefetch", "group"}},
      {"whole_vectors",
       "a turn should take whole groups, and a group be no wider than a vector",
       on_schedule(
           [](const GpuSchedule& s) { return s.unroll % s.group == 0 && s.vector % s.group == 0; }),
       {"tile_k", "vector", "group"}},
      {"workgroup_size",
       fmt::format("a workgroup may have {} threads (maxComputeWorkGroupInvocations and Size)",
                   gpu.threads),
       on_tiling([gpu](const GpuTiling& t) {
         return IsProductWithin({t.rows.threads, t.columns.threads, t.split}, gpu.threads);
       })},
      {"registers", fmt::format("a thread may have {} sums", kMaxSums),
       on_tiling([](const GpuTiling& t) { return t.sums() <= kMaxSums; })},
      {"code_size",
       fmt::format("a thread may have {} multiplies in a turn, and stage {} values in a step",
                   kMaxMultipliesInTurn, kMaxStagedByThread),
       on_tiling([](const GpuTiling& t) {
         const int64_t staged =
             (t.stage.data ? t.rows.size() : 0) + (t.stage.weight ? t.columns.size() : 0);
         return t.sums() * t.unroll <= kMaxMultipliesInTurn &&
                staged * t.step() <= kMaxStagedByThread * t.threads();
       })},
      {"shared_memory",
       fmt::format("staged blocks and split sums may take {} bytes (maxComputeSharedMemorySize)",
                   gpu.shared_bytes),
       on_tiling([gpu](const GpuTiling& t) { return t.SharedBytes() <= gpu.shared_bytes; })},
      {"buffer_range",
       fmt::format("the packed weight, with its padding, may take {} bytes (maxStorageBufferRange)",
                   gpu.buffer_bytes),
       on_tiling([gpu, w = p.params](const GpuTiling& t) {
         return !t.pack || PackedBytes(w, t) <= gpu.buffer_bytes;
       })},
      {"full_workgroups",
       "a workgroup should have enough threads to fill the device's lanes, or all there is work "
       "for",
       on_tiling([p](const GpuTiling& t) {
         return t.threads() >= CharacterOf(p.target).fewest_threads ||
                t.row_tiles * t.column_tiles == 1;
       }),
       {"tile_m", "tile_n", "split_k"}},
  };
  if (p.rows->is_gathered()) {
    constraints.push_back(
        {"gathers",
         fmt::format("a thread should make at most {} reads of the image in a step", kMaxGathers),
         on_tiling([](const GpuTiling& t) {
           const int64_t values =
               t.stage.data ? t.rows.size() * t.step() / t.threads() : t.rows.each * t.unroll;
           return values * (t.data.loose_bytes > 0 ? kBytesInWord : 1) <=
                  kMaxGathers * t.data.lanes();
         }),
         {"tile_m", "tile_k"}});
  }
  if (!SumsFitOutput(p.params)) {
    // Data, weight, output and sums, any zero point, and the epilogue's operands.
    const int64_t buffers = (p.params.dtype.is_integer() ? 5 : 4) +
                            std::ssize(OperandsOf(TermOf(p.params.epilogue, p.params.dtype)));
    constraints.push_back(
        {"partial_sums",
         "where K takes several passes, a narrow output's sums need a buffer "
         "within the GPU's limits",
         on_tiling([gpu, buffers, bytes = PartialSums(p).bytes](const GpuTiling& t) {
           return t.passes == 1 || (bytes <= gpu.buffer_bytes && buffers <= gpu.buffers);
         })});
  }
  return constraints;
}

}  // namespace

SpaceDefinition DefineGpuSpace(const MatmulProblem& problem) {
  if (problem.params.panel) throw InputError("a workload's panel is for a CPU; leave it out");

  const auto suggest = [problem](const Config& given, size_t count, const IsAllowed& is_allowed) {
    // An unknown width cannot be estimated, and is left for its constraint to reject.
    const GpuSchedule plain = GpuOverlay(given);
    if (!HasKnownVectors(plain)) return std::vector<Config>{ToConfig(problem, plain)};
    return PromisingGpuConfigs(problem, given, count, is_allowed);
  };
  const auto estimate = [problem](const Config& config) {
    const GpuSchedule schedule = GpuOverlay(config);
    CostEstimate estimated = EstimateGpuCost(problem, schedule);
    estimated.dedup_key = Spell(ToConfig(problem, MakeTiling(problem, schedule)));
    return estimated;
  };
  return {GpuKnobs(problem), GpuConstraints(problem), suggest, estimate};
}

}  // namespace tiletune
