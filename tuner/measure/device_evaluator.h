#pragma once

#include <deque>
#include <map>

#include "tuner/measure/compile_pool.h"
#include "tuner/measure/device_pool.h"
#include "tuner/measure/evaluator.h"

namespace tiletune {

// Compiles the next candidates while a pool's devices measure these. If it is destroyed with any
// in flight, the pool must not be used again.
class DeviceEvaluator final : public Evaluator {
 public:
  // Computes the references.
  DeviceEvaluator(const Task& task, Compiler& compiler, DevicePool& pool);

  size_t Room() const override;
  size_t InFlight() const override { return candidates_.size(); }
  void Submit(const std::string& config) override;
  Evaluation Next(const std::optional<std::string>& incumbent) override;
  Evaluation Race(std::span<const std::string> configs, double seconds) override;
  Evaluation Finals(std::span<const std::string> configs, double seconds,
                    bool may_overrun) override;
  void Remember(const std::string& config, const std::string& program_hash) override;
  Probing ReadLimits(const std::string& config, bool with_bandwidth) override;
  double SecondsHeldUp() const override { return pool_.seconds_held_up(); }

  const TestVectors& test_vectors() const { return *test_vectors_; }

  // Like Next, but with every check and no timing. Gives the config, and its failure if any.
  std::pair<std::string, std::optional<Failure>> NextUntimed();

 private:
  using Judge = std::function<BenchResult(TestBench&, std::span<const Program>)>;

  struct Candidate {
    std::string config;
    bool has_begun = false;
  };

  struct Result {
    std::string config;
    Evaluation evaluation;
  };

  Result NextResult(const std::optional<std::string>& rival, bool one_at_a_time,
                    const Judge& judge);
  Candidate* NextToBegin(bool one_at_a_time);
  bool Request(const std::string& config);
  std::optional<std::string> OriginalOf(const std::string& config);
  void Begin(const std::vector<std::string>& configs, const Judge& judge,
             const std::function<void(Evaluation)>& finish);
  Evaluation Contest(std::span<const std::string> configs, const Judge& judge);
  void LimitPrograms(const std::optional<std::string>& rival);

  const Problem problem_;
  const std::shared_ptr<const TestVectors> test_vectors_;
  Compiler& compiler_;
  DevicePool& pool_;
  std::vector<Candidate> candidates_;
  // Each is empty until its compile ends, which may be after this object has.
  using Slot = std::optional<OrFailure<Program>>;
  std::map<std::string, std::shared_ptr<Slot>> programs_;
  std::deque<Result> results_;
  // The first config to have each program, by its hash.
  std::map<std::string, std::string> originals_;
  // Of any call on any unit.
  std::optional<double> fastest_seconds_;
};

}  // namespace tiletune
