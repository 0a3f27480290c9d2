#include "tuner/measure/default_answers.h"

#include <cmath>

#include "common/error.h"

namespace tiletune {
namespace {

[[noreturn]] void RefuseDefault(const Task& task, std::string_view why) {
  throw JobError("{} is checked against its default config, which {}", Spell(task.workload), why);
}

void RefuseIfFailed(const Task& task, const BenchResult& result) {
  if (const std::optional<Failure>& failure = result.failure)
    RefuseDefault(task, fmt::format("ended in {}: {}", Name(failure->fault), failure->detail));
}

// Poison is a NaN, but among integers it cannot be told from a result.
void CheckAnswer(const Task& task, const std::string& name, const Tensor& answer) {
  const ElementTraits& traits = TraitsOf(answer.element);
  const std::string poison(traits.bytes, '\xff');
  bool has_number = false;
  for (size_t i = 0, count = answer.size(); i < count; ++i) {
    has_number = has_number || !std::isnan(answer.At(i));
    if (!traits.is_integer && answer.bytes.compare(i * traits.bytes, traits.bytes, poison) == 0)
      RefuseDefault(
          task,
          fmt::format(
              "leaves element {} of {} unwritten, or makes it from unwritten memory; mend that", i,
              name));
  }
  if (!has_number)
    RefuseDefault(task, fmt::format("makes all of {} NaN; give its inputs another range", name));
}

}  // namespace

std::shared_ptr<const TestVectors> PrepareTestVectors(
    const Task& task, const std::function<OrFailure<Program>()>& build_default, DevicePool& pool) {
  const auto given = std::make_shared<const TestVectors>(task);
  const Oracle* const oracle = task.workload->oracle();
  if (oracle == nullptr || oracle->outputs.size() == task.workload->Outputs().size()) return given;

  const OrFailure<Program> built = build_default();
  const auto run = [built](TestBench& bench) { return bench.RunOn(std::get<Program>(built), {}); };
  BenchResult result = std::holds_alternative<Failure>(built)
                           ? BenchResult{.failure = std::get<Failure>(built)}
                           : pool.Run({given, run});
  RefuseIfFailed(task, result);
  for (const Operand& output : task.workload->Outputs()) {
    if (!oracle->outputs.contains(output.name))
      CheckAnswer(task, output.name, result.outputs.at(output.name));
  }
  const auto answered = std::make_shared<const TestVectors>(task, std::move(result.outputs));
  const auto check = [built](TestBench& bench) { return bench.Check(std::get<Program>(built)); };
  RefuseIfFailed(task, pool.Run({answered, check}));
  return answered;
}

}  // namespace tiletune
