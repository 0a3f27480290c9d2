#include "proto/job.h"

#include <sched.h>

#include <algorithm>

#include "common/error.h"

namespace tiletune {
namespace {

constexpr uint32_t kMaxGpus = 64;
constexpr uint32_t kMaxRounds = 10000;
constexpr double kMaxSampleSeconds = 1;

void ExpectOfJob(bool holds, std::string_view otherwise) {
  if (!holds) throw InputError("malformed job: {}", otherwise);
}

}  // namespace

void Validate(const Job& job) {
  for (const Program& program : job.programs) Validate(program);
  ExpectOfJob(!job.cores.empty() || job.gpu, "it names no core");
  ExpectOfJob(!job.gpu || job.gpu->index < kMaxGpus, "no such GPU");
  ExpectOfJob(!job.gpu || job.gpu->cpu_threads <= CPU_SETSIZE, "it has too many threads");
  for (const int core : job.cores) ExpectOfJob(core >= 0 && core < CPU_SETSIZE, "no such core");
  ExpectOfJob(std::set(job.cores.begin(), job.cores.end()).size() == job.cores.size(),
              "it names a core twice");
  ExpectOfJob(job.call_limit_seconds > 0, "it has no call limit");
  for (const fb::CheckT& check : job.checks) {
    ExpectOfJob(check.program < job.programs.size(), "a check names no program");
    ExpectOfJob(check.case_index < job.cases.size(), "a check names no case");
    ExpectOfJob(check.placement <= fb::Placement::MAX, "a check has an unknown placement");
  }
  for (const fb::CaseT& test_case : job.cases) {
    ExpectOfJob(!test_case.expectations.empty(), "a case expects nothing");
    for (const fb::SourceT& source : test_case.sources)
      ExpectOfJob(source.element <= fb::Element::MAX, "an input has an unknown type");
    for (const fb::ExpectationT& expectation : test_case.expectations) {
      ExpectOfJob(expectation.element <= fb::Element::MAX, "an output has an unknown type");
      for (const int64_t extent : expectation.shape) ExpectOfJob(extent > 0, "a shape is empty");
    }
  }
  ExpectOfJob(
      !job.stream || !job.stream->is_new ||
          (job.programs.size() == 1 && job.programs[0].arch != kGpuArch && job.cases.size() == 1),
      "a stream is not of one model");
  if (job.timing) {
    ExpectOfJob(job.timing->case_index < job.cases.size(), "the timing names no case");
    ExpectOfJob(job.timing->rounds > 0 && job.timing->rounds <= kMaxRounds, "rounds out of range");
    ExpectOfJob(job.timing->sample_seconds >= 0 && job.timing->sample_seconds <= kMaxSampleSeconds,
                "sample length out of range");
    ExpectOfJob(
        !job.timing->by_step || (job.programs.size() == 1 && job.programs[0].arch != kGpuArch &&
                                 std::ranges::none_of(job.programs[0].steps, &fb::StepT::setup)),
        "only one model can be timed by step");
  }
}

std::set<std::string> BlobsOf(const Job& job) {
  std::set<std::string> hashes;
  for (const fb::CaseT& test_case : job.cases) {
    for (const fb::SourceT& source : test_case.sources) hashes.insert(source.blob);
    for (const fb::ExpectationT& expectation : test_case.expectations) {
      hashes.insert({expectation.values_blob, expectation.tolerances_blob});
    }
  }
  if (job.stream) hashes.insert(job.stream->inputs_blob);
  hashes.erase("");
  return hashes;
}

Report FailedReport(const Failure& failure, int program) {
  Report report;
  report.failure = std::make_unique<fb::FailureT>();
  report.failure->fault = static_cast<uint8_t>(failure.fault);
  report.failure->detail = failure.detail;
  report.failure->program = program;
  return report;
}

Failure ToFailure(const fb::FailureT& failure) {
  return {FaultFromNumber(failure.fault), failure.detail};
}

fb::SourceT SeededSource(const std::string& buffer, Element element, const Pattern& p) {
  return {.buffer = buffer,
          .pattern = {p.seed, p.max_integer, p.scale, p.period, p.window_begin, p.window_end},
          .offset = p.offset,
          .element = ToWire(element)};
}

Pattern PatternOf(const fb::SourceT& source) {
  const fb::Pattern& p = source.pattern;
  return {p.seed(),         p.max_integer(), p.scale(),    p.period(),
          p.window_begin(), p.window_end(),  source.offset};
}

}  // namespace tiletune
