// The knobs of attention on a GPU, and what each choice of them would cost.

#include "common/error.h"
#include "kernels/gen/gpu_character.h"
#include "kernels/gen/knob_table.h"
#include "kernels/ops/attention/gpu_attention.h"
#include "kernels/ops/attention/softmax.h"

namespace tiletune {
namespace {

constexpr int64_t kMaxAttentionSums = 256;

std::vector<Value> Pairs(std::initializer_list<int64_t> outer,
                         std::initializer_list<int64_t> inner) {
  std::vector<Value> values;
  for (const int64_t a : outer) {
    for (const int64_t b : inner) values.emplace_back(Factors{a, b});
  }
  return values;
}

// Add rows at the end: the log spells configs in this order.
const KnobTable<AttentionProblem, GpuAttentionSchedule>& GpuAttentionTable() {
  using S = GpuAttentionSchedule;
  static const KnobTable<AttentionProblem, S> kTable = {
      {.name = "tile_q",
       .meanings = {"teams of threads in a workgroup", "queries that a team has"},
       .field = [](S& s) { return KnobField(s.teams, s.rows); },
       .values = [](const AttentionProblem&) { return Pairs({1, 2, 4, 8, 16}, {1, 2, 4, 8}); }},
      {.name = "tile_kv",
       .meanings = {"threads in a team", "keys that each scores in a block"},
       .field = [](S& s) { return KnobField(s.members, s.keys); },
       .values = [](const AttentionProblem&) { return Pairs({4, 8, 16, 32, 64}, {1, 2, 4}); }},
  };
  return kTable;
}

GpuAttentionSchedule GpuAttentionScheduleOf(const Config& config) {
  return GpuAttentionTable().Overlay(config, {});
}

double SumsOf(const AttentionParams& w, const GpuAttentionSchedule& s) {
  return static_cast<double>(s.rows) *
         static_cast<double>(4 * s.keys + RoundUp(CeilDiv(w.dv, s.members), 4));
}

// The sums, a vector of each query and key, and what the softmax and the addresses were seen to
// need.
int64_t AttentionRegisters(const AttentionParams& w, const GpuAttentionSchedule& s) {
  return static_cast<int64_t>(std::min(SumsOf(w, s), 1e6)) + 4 * (s.rows + s.keys) + 16;
}

double GpuAttentionCost(const AttentionProblem& p, const GpuAttentionSchedule& s) {
  constexpr double kSoftmaxOperations = 30;
  const GpuCharacter gpu = CharacterOf(p.target);
  const AttentionParams& w = p.params;
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const auto [rows, keys, members] = std::tuple(real(s.rows), real(s.keys), real(s.members));
  const double columns = real(RoundUp(CeilDiv(w.dv, s.members), 4));
  const double spills = std::max(1.0, SumsOf(w, s) / 2 / real(gpu.sums));
  const double scoring = real(w.d) * (rows * keys * spills + (rows + keys) * gpu.load);
  const double weighing =
      rows * ((keys + 1) * kSoftmaxOperations + members * gpu.shared_load) + 2 * gpu.barrier;
  const double blending =
      members * keys * (rows * columns * spills + rows * gpu.shared_load + columns * gpu.load);
  const double thread = real(CeilDiv(w.kv, s.block())) * (scoring + weighing + blending);
  return thread * OccupiedThreads(p.target, Roughly(Workgroups(p, s)), s.threads());
}

bool HasFewTurns(int64_t kv, int64_t d, const GpuAttentionSchedule& s) {
  return kv + CeilDiv(kv, s.block()) * (d + 3) < kMaxShaderTurns;
}

std::vector<Constraint> GpuAttentionConstraints(const AttentionProblem& p) {
  const GpuLimits gpu = *p.target.gpu;
  const AttentionParams w = p.params;
  const auto of = [](const std::function<bool(const GpuAttentionSchedule&)>& holds) {
    return [=](const Config& config) { return holds(GpuAttentionScheduleOf(config)); };
  };
  return {{"threads", fmt::format("a workgroup may have {} threads", gpu.threads),
           of([=](const auto& s) { return s.threads() <= gpu.threads; })},
          {"registers", fmt::format("a thread may have {} sums", kMaxAttentionSums),
           of([=](const auto& s) { return SumsOf(w, s) <= kMaxAttentionSums; })},
          {"shared_memory",
           fmt::format("a workgroup may have {} bytes of shared memory", gpu.shared_bytes),
           of([=](const auto& s) { return s.shared_bytes() <= gpu.shared_bytes; })},
          {"turns", fmt::format("a thread's loops may take {} turns", kMaxShaderTurns),
           of([=](const auto& s) { return HasFewTurns(w.kv, w.d, s); })}};
}

SpaceDefinition GpuAttentionSpace(const AttentionProblem& p) {
  const auto estimate = [p](const Config& config) {
    const GpuAttentionSchedule s = GpuAttentionScheduleOf(config);
    return WithSpills(p.target, AttentionRegisters(p.params, s),
                      {GpuAttentionCost(p, s), Spell(config)});
  };
  return SmallSpace(GpuAttentionTable().KnobsFor(p), GpuAttentionConstraints(p), estimate);
}

// A config suits the usual number of keys. If the most would take too many turns, it gives
// way to their default.
GpuAttentionSchedule ForAnyLength(AttentionProblem p, const Config& config, int64_t most_keys) {
  const GpuAttentionSchedule s = GpuAttentionScheduleOf(config);
  if (HasFewTurns(most_keys, p.params.d, s)) return s;
  p.params.kv = most_keys;
  const OrFailure<Config> other = Complete(GpuAttentionSpace(p), {});
  Require(std::holds_alternative<Config>(other), "attention is too long for the GPU that has it");
  return GpuAttentionScheduleOf(std::get<Config>(other));
}

}  // namespace

Generator AttentionOnVulkan(const AttentionProblem& p) {
  for (const Term& part : Subterms(ScoreFormula(p))) {
    if (const std::optional<std::string> reason = WhyNotInShader(part))
      throw InputError("{}", *reason);
  }
  return OpenGenerator(GpuAttentionSpace(p), [p](const Config& config, const Sizes& sizes) {
    const AttentionProblem opened = p.Opened(sizes);
    return GenerateGpuAttention(opened, ForAnyLength(p, config, opened.sizes.kv.high()));
  });
}

}  // namespace tiletune
