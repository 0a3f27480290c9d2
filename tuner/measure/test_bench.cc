#include "tuner/measure/test_bench.h"

#include <algorithm>
#include <cmath>

#include "kernels/gen/probes.h"
#include "kernels/program/toolchain.h"
#include "tuner/measure/cases.h"
#include "tuner/measure/heats.h"

namespace tiletune {
namespace {

// What even a scalar kernel on a throttled or emulated core manages in a second.
constexpr double kSlowestFlops = 1e7;
constexpr double kSlowestBytes = 2e7;
// Once a right kernel has been timed, one this much slower is not worth waiting for.
constexpr double kHopelessRatio = 200;

constexpr double kDuelSeconds = 0.04;
constexpr uint32_t kMaxDuelRounds = 24;
constexpr uint32_t kMaxRaceRounds = 120;
constexpr uint32_t kMinFinalRounds = 7;
constexpr uint32_t kMaxFinalRounds = 300;

constexpr int kHeats = 3;
// Beyond these, a heat is slow to set up, and the luck of so many pages evens out by itself.
constexpr double kMaxHeatBytes = 16 << 20;
constexpr double kMaxHeatCallSeconds = 5e-3;

// What a user has written may stray either way. It may also count on what its outputs held, which
// poison alone does not show: fmaxf ignores a NaN, and as an integer it is -1. So they also start
// as huge reals of either sign, and as zeros.
std::vector<fb::CheckT> ChecksOfCustomKernel(uint32_t program) {
  return {{.program = program, .placement = fb::Placement::GuardAfter},
          {.program = program, .placement = fb::Placement::GuardBefore, .fill = 0x7b},
          {.program = program, .placement = fb::Placement::GuardAfter, .fill = 0xf0},
          {.program = program, .placement = fb::Placement::GuardBefore, .fill = 0}};
}

// Long enough to drown the clock's own cost, which for a fence is a trip to the GPU and back.
double SampleSeconds(const std::optional<GpuInfo>& gpu) {
  if (!gpu) return 0.25e-3;
  return gpu->has_timestamps ? 1e-3 : 10e-3;
}

// After each round of a duel, a candidate that is this much slower is dropped. The noisier the
// device, the more rounds it takes before a slow sample means a slow kernel.
std::vector<double> GiveUpRatios(double noise) {
  std::vector<double> ratios;
  for (uint32_t round = 0; round < kMaxDuelRounds; ++round) {
    ratios.push_back(1 + 0.1 * std::pow(0.5, round) +
                     noise * std::min(1.0, std::pow(0.8, round - 3.0)));
  }
  return ratios;
}

Tensors SplitOutputs(const Operation& operation, std::string_view bytes) {
  Tensors outputs;
  for (const Operand& output : operation.Outputs()) {
    if (std::ssize(bytes) < output.bytes()) break;
    outputs[output.name] = {output.element, output.shape,
                            std::string(bytes.substr(0, output.bytes()))};
    bytes.remove_prefix(output.bytes());
  }
  return outputs;
}

}  // namespace

TestVectors::TestVectors(const Task& task, Tensors answers) : workload(task.workload) {
  accuracy = ToolchainFor(task.device.target).AccuracyOf(task.device.target);
  if (const Oracle* const oracle = workload->oracle()) {
    for (const Operand& input : workload->Inputs()) cold_buffers.push_back(input.name);
    for (const auto& [name, answer] : oracle->outputs) answers[name] = answer;
    cases = {OracleCase(*workload, {}, answers, blobs)};
  } else {
    cold_buffers = {workload->packs_ahead() ? kPackedWeight : kWeight};
    cases = TestCases(*workload, accuracy, blobs);
  }
  if (!task.IsCold()) cold_buffers.clear();
}

TestBench::TestBench(Agent& agent, const Device& device,
                     std::shared_ptr<const TestVectors> test_vectors,
                     std::optional<double> grace_seconds)
    : agent_(agent),
      test_vectors_(std::move(test_vectors)),
      cores_(device.cores),
      gpu_(device.gpu),
      places_buffers_(ToolchainFor(device.target).PlacesBuffers()),
      grace_seconds_(grace_seconds.value_or(ToolchainFor(device.target).GraceSeconds())) {}

void TestBench::NoteTime(double seconds) {
  fastest_seconds_ = std::min(fastest_seconds_.value_or(seconds), seconds);
}

BenchResult TestBench::Check(const Program& program) { return CheckAll({&program, 1}); }

BenchResult TestBench::Duel(const Program& candidate, const Program* incumbent) {
  Job job = NewJob({&candidate, 1});
  if (incumbent != nullptr) job.programs.push_back(*incumbent);
  for (uint32_t i = 0; i + 1 < test_vectors_->cases.size(); ++i) {
    job.checks.push_back({.case_index = i, .placement = fb::Placement::GuardAfter});
  }
  if (test_vectors_->workload->is_custom()) job.checks = ChecksOfCustomKernel(0);
  AddTiming(job, kDuelSeconds, incumbent == nullptr ? 2 : 3, kMaxDuelRounds);
  job.timing->give_up_ratios = GiveUpRatios(noise_);
  BenchResult result = Submit(job);
  if (!result.failure && result.times.back().seconds.size() >= 4) {
    std::vector<double> samples = result.times.back().seconds;
    std::ranges::sort(samples);
    noise_ += (samples[samples.size() * 7 / 8] / samples.front() - 1 - noise_) / 4;
  }
  return result;
}

BenchResult TestBench::Race(std::span<const Program> programs, double seconds) {
  Job job = NewJob(programs);
  AddTiming(job, seconds, 3, kMaxRaceRounds);
  return Submit(job);
}

BenchResult TestBench::Finals(std::span<const Program> programs, double seconds, bool may_overrun) {
  BenchResult checked = CheckAll(programs);
  if (checked.failure) return checked;
  const bool is_small = places_buffers_ && TensorBytes(*test_vectors_->workload) <= kMaxHeatBytes &&
                        fastest_seconds_.value_or(HUGE_VAL) <= kMaxHeatCallSeconds;
  const int heats = is_small ? kHeats : 1;
  return HoldHeats({heats, may_overrun ? heats : 0, fastest_seconds_}, [&](uint32_t heat) {
    Job job = NewJob(programs);
    AddTiming(job, seconds / heats, kMinFinalRounds, kMaxFinalRounds / heats);
    job.timing->is_brief = false;
    job.timing->heat = heat;
    return Submit(job);
  });
}

BenchResult TestBench::RunOn(const Program& program, const Tensors& inputs) {
  Job job = NewJob({&program, 1});
  job.checks = {{.placement = fb::Placement::GuardAfter, .fetch_output = true, .fetch_all = true}};
  const Operation& operation = *test_vectors_->workload;
  if (operation.oracle() != nullptr && inputs.empty()) return Submit(job);
  Blobs blobs;
  job.cases = {operation.oracle() != nullptr
                   ? OracleCase(operation, inputs, {}, blobs)
                   : UserCase(operation, test_vectors_->accuracy, inputs, blobs)};
  return Submit(job, blobs);
}

Job TestBench::NewJob(std::span<const Program> programs) const {
  const Oracle* const oracle = test_vectors_->workload->oracle();
  double work_seconds =
      oracle != nullptr ? oracle->limit_seconds : test_vectors_->workload->Flops() / kSlowestFlops;
  if (fastest_seconds_) work_seconds = std::min(work_seconds, kHopelessRatio * *fastest_seconds_);
  Job job;
  job.programs.assign(programs.begin(), programs.end());
  job.cases = test_vectors_->cases;
  job.cores = cores_;
  job.call_limit_seconds =
      grace_seconds_ + work_seconds + TensorBytes(*test_vectors_->workload) / kSlowestBytes;
  if (gpu_) job.gpu = std::make_unique<fb::GpuChoiceT>(ChoiceOf(*gpu_));
  return job;
}

// A job for each placement, so that the device holds only one copy of the inputs at a time.
BenchResult TestBench::CheckAll(std::span<const Program> programs) {
  const auto reals = static_cast<uint32_t>(test_vectors_->cases.size() - 1);
  BenchResult result;
  if (test_vectors_->workload->is_custom()) {
    Job job = NewJob(programs);
    for (uint32_t program = 0; program < programs.size(); ++program)
      std::ranges::copy(ChecksOfCustomKernel(program), std::back_inserter(job.checks));
    if ((result = Submit(job)).failure) return result;
  }
  for (const fb::Placement placement :
       {fb::Placement::GuardAfter, fb::Placement::GuardBefore, fb::Placement::Misaligned}) {
    Job job = NewJob(programs);
    for (uint32_t program = 0; program < programs.size(); ++program) {
      for (uint32_t i = placement == fb::Placement::GuardAfter ? 0 : reals; i <= reals; ++i) {
        job.checks.push_back({.program = program, .case_index = i, .placement = placement});
      }
    }
    result = Submit(job);
    if (result.failure || !places_buffers_) break;
  }
  return result;
}

void TestBench::AddTiming(Job& job, double seconds, uint32_t fewest_rounds,
                          uint32_t max_rounds) const {
  job.timing = std::make_unique<fb::TimingT>(
      fb::TimingT{.case_index = static_cast<uint32_t>(test_vectors_->cases.size() - 1),
                  .rounds = max_rounds,
                  .sample_seconds = SampleSeconds(gpu_),
                  .enough_seconds = seconds,
                  .fewest_rounds = fewest_rounds,
                  .is_brief = true,
                  .cold_buffers = test_vectors_->cold_buffers});
  job.timing->cold_buffers.emplace_back(kColdBuffer);
}

BenchResult TestBench::Submit(const Job& job, const Blobs& blobs) {
  const Report report = agent_.Run(job, blobs);
  BenchResult result{.max_error = report.max_error,
                     .outputs = SplitOutputs(*test_vectors_->workload, BytesOf(report.output)),
                     .conditions = agent_.conditions()};
  if (report.failure) {
    result.failure = ToFailure(*report.failure);
    const int program = job.programs.size() == 1 ? 0 : report.failure->program;
    if (program >= 0 && program < std::ssize(job.programs)) result.culprit = program;
    return result;
  }
  if (!job.timing) return result;

  const auto is_sound = [&](const fb::SamplesT& samples) {
    return !samples.seconds.empty() && samples.seconds.size() == report.samples[0].seconds.size() &&
           std::ranges::all_of(samples.seconds, [](double s) { return s > 0 && std::isfinite(s); });
  };
  if (report.samples.size() != job.programs.size() ||
      !std::ranges::all_of(report.samples, is_sound)) {
    result.failure = {Fault::kDeviceError, "the device's clock gave no usable times"};
    return result;
  }
  result.times = report.samples;
  // Only the first is sure to be a kernel, and no probe.
  NoteTime(std::ranges::min(result.times.front().seconds));
  return result;
}

}  // namespace tiletune
