// Real kernels with one slip each. Any whose output differs from its original's must get no time.
// TILETUNE_MUTANTS=N draws more of them.

#include <cstdlib>
#include <map>

#include "common/text.h"
#include "tests/support/catch.h"
#include "tests/support/lavapipe.h"
#include "tests/support/mutants.h"
#include "tests/support/rig.h"
#include "tuner/measure/cases.h"

namespace tiletune {
namespace {

constexpr int kMutantsAKernel = 12;
constexpr int kSecondOpinions = 4;

// What a program makes of inputs that no check uses, with no reference and no tolerance.
class SecondOpinion {
 public:
  SecondOpinion(Rig& rig, const Workload& workload, Draw& draw) : rig_(rig) {
    for (int i = 0; i < kSecondOpinions; ++i) {
      fb::CaseT& own = cases_.emplace_back(UserCase(*workload, {}, Tensors(), blobs_));
      own.expectations[0].values_blob = own.expectations[0].tolerances_blob = "";
      for (fb::SourceT& source : own.sources) {
        Pattern pattern = PatternOf(source);
        pattern.seed = draw.UpTo(INT32_MAX);
        source = SeededSource(source.buffer, FromWire(source.element), pattern);
      }
    }
  }

  // Empty if it does not run to its end.
  std::optional<std::string> On(const Program& program) {
    std::string outputs;
    for (const fb::CaseT& own : cases_) {
      Job job;
      job.programs = {program};
      job.cases = {own};
      job.checks = {{.fetch_output = true}};
      job.cores = rig_.device.cores;
      job.call_limit_seconds = 60;
      if (rig_.device.gpu) job.gpu = std::make_unique<fb::GpuChoiceT>(ChoiceOf(*rig_.device.gpu));
      const Report report = rig_.agent.Run(job, blobs_);
      if (report.failure) return std::nullopt;
      outputs += BytesOf(report.output);
    }
    return outputs;
  }

 private:
  Rig& rig_;
  Blobs blobs_;
  std::vector<fb::CaseT> cases_;
};

struct Fates {
  int wrong = 0;
  int crashed = 0;
  int harmless = 0;
};

// A shader's compiler refuses some slips, such as a vector that is off its alignment.
std::optional<Program> TryCompile(const Problem& problem, const std::optional<Plan>& plan) try {
  return plan ? std::optional(CompilePlan(problem, *plan)) : std::nullopt;
} catch (const std::exception&) {
  return std::nullopt;
}

// Returns how many it has tried.
int TryMutantsOfOneKernel(Rig& rig, Draw& draw, std::map<Slip, Fates>& fates) {
  const std::string dtype = draw.UpTo(2) == 1 ? "f32" : draw.OneOf(kNarrowTypes);
  const std::string workload = draw.UpTo(6) == 1 ? draw.Conv(dtype) : draw.Workload(1, dtype);
  const Problem problem = rig.ProblemFor(workload);
  const Config config = draw.AnyConfig(problem, [](const Knob& /*knob*/, Value& /*value*/) {});
  const OrFailure<Plan> original = GeneratePlan(problem, config);
  if (std::holds_alternative<Failure>(original)) return 0;

  TestBench bench(rig.agent, rig.TaskFor(workload), 60);
  SecondOpinion opinion(rig, problem.workload, draw);
  const auto right = opinion.On(CompilePlan(problem, std::get<Plan>(original)));
  CAPTURE(workload, Spell(config));
  REQUIRE(right);
  int tried = 0;
  for (int i = 0; i < kMutantsAKernel; ++i) {
    const auto slip = static_cast<Slip>(i % kSlipNames.size());
    const std::optional<Program> mutant =
        TryCompile(problem, Mutate(std::get<Plan>(original), problem.workload, slip, draw));
    if (!mutant) continue;
    ++tried;
    const BenchResult result = bench.Duel(*mutant, nullptr);
    CAPTURE(i, kSlipNames[static_cast<int>(slip)]);
    if (result.failure) {
      CAPTURE(result.failure->detail);
      const Fault fault = result.failure->fault;
      CHECK((fault == Fault::kWrongResult || fault == Fault::kCrash));
      CHECK(result.times.empty());
      ++(fault == Fault::kCrash ? fates[slip].crashed : fates[slip].wrong);
    } else {
      const bool is_harmless = slip != Slip::kWritePastEnd && opinion.On(*mutant) == right;
      CHECK(is_harmless);
      ++fates[slip].harmless;
    }
  }
  return tried;
}

void TryMutants(Rig& rig, int64_t usual_count) {
  const char* const asked = std::getenv("TILETUNE_MUTANTS");
  const int64_t count = asked == nullptr ? usual_count : ParseInteger(asked).value();
  Draw draw(12);
  std::map<Slip, Fates> fates;
  for (int64_t tried = 0; tried < count;) {
    if (!rig.device.gpu) rig.device.target.threads = draw.OneOf<int>({1, 1, 3});
    tried += TryMutantsOfOneKernel(rig, draw, fates);
  }
  REQUIRE(fates.size() == kSlipNames.size());
  for (const auto& [slip, fate] : fates) {
    fmt::print("{}: {} wrong results, {} crashes, {} with the same output\n",
               kSlipNames[static_cast<int>(slip)], fate.wrong, fate.crashed, fate.harmless);
    CHECK(fate.wrong + fate.crashed > 0);
  }
}

TEST_CASE("a mutant of a CPU's kernel is caught unless its output is the same", "[slow]") {
  Rig rig;
  TryMutants(rig, 300);
}

TEST_CASE("a mutant of a shader is caught unless its output is the same", "[full]") {
  const Lavapipe lavapipe;
  Rig rig = Rig::ForGpu();
  TryMutants(rig, 40);
}

}  // namespace
}  // namespace tiletune
