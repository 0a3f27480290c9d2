// Checks and times programs for one task on one agent. No program gets a time unless it was right.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "kernels/ops/operation.h"
#include "tuner/fleet/agent.h"
#include "tuner/log/records.h"

namespace tiletune {

struct BenchResult {
  std::optional<Failure> failure;
  // The program that failed, if the device can tell.
  std::optional<size_t> culprit;
  // By program, if they were timed.
  std::vector<fb::SamplesT> times;
  // As Measurement has it.
  int heats = 1;
  double max_error = 0;
  // From RunOn.
  Tensors outputs;
  Conditions conditions;
};

// A workload's cases with their right answers, which are slow to compute. Like devices share them.
struct TestVectors {
  // `answers` are for the outputs that an oracle lacks. See PrepareTestVectors.
  explicit TestVectors(const Task& task, Tensors answers = {});

  Workload workload;
  // Those that are put out of the caches before each timed call.
  std::vector<std::string> cold_buffers;
  Accuracy accuracy;
  Blobs blobs;
  // The exact cases, and last the random one. An oracle gives only the last.
  std::vector<fb::CaseT> cases;
};

class TestBench {
 public:
  // Any call may last `grace_seconds` beyond what its work explains.
  TestBench(Agent& agent, const Device& device, std::shared_ptr<const TestVectors> test_vectors,
            std::optional<double> grace_seconds = std::nullopt);

  // With test vectors of its own.
  TestBench(Agent& agent, const Task& task, std::optional<double> grace_seconds = std::nullopt)
      : TestBench(agent, task.device, std::make_shared<TestVectors>(task), grace_seconds) {}

  const TestVectors& test_vectors() const { return *test_vectors_; }

  // Of one call, here or on a like device. The fastest sets the time limit.
  void NoteTime(double seconds);

  // Every check, and no timing.
  BenchResult Check(const Program& program);

  // The exact checks on the candidate, then a brief timing in turns with the incumbent, if any.
  BenchResult Duel(const Program& candidate, const Program* incumbent);

  // Times programs that have passed a duel, in turns, for about that long.
  BenchResult Race(std::span<const Program> programs, double seconds);

  // Every check on each program, and then a longer race. If it may overrun, it takes up to twice
  // the time on a device that has become slower.
  BenchResult Finals(std::span<const Program> programs, double seconds = 0.5,
                     bool may_overrun = false);

  // One checked call on the user's tensors. An oracle has no answers but for its own.
  BenchResult RunOn(const Program& program, const Tensors& inputs);

 private:
  Job NewJob(std::span<const Program> programs) const;
  BenchResult CheckAll(std::span<const Program> programs);
  void AddTiming(Job& job, double seconds, uint32_t fewest_rounds, uint32_t max_rounds) const;
  BenchResult Submit(const Job& job) { return Submit(job, test_vectors_->blobs); }
  BenchResult Submit(const Job& job, const Blobs& blobs);

  Agent& agent_;
  std::shared_ptr<const TestVectors> test_vectors_;
  std::vector<int> cores_;
  std::optional<GpuInfo> gpu_;
  bool places_buffers_;
  double grace_seconds_;
  std::optional<double> fastest_seconds_;
  // How far a kernel's slower samples have lately been above its fastest, as a fraction.
  double noise_ = 0.1;
};

}  // namespace tiletune
