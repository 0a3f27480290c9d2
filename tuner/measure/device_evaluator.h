#pragma once

#include <deque>
#include <map>

#include "tuner/measure/compile_pool.h"
#include "tuner/measure/evaluator.h"
#include "tuner/measure/test_bench.h"

namespace tiletune {

// Compiles the next candidates while the device measures this one.
class DeviceEvaluator final : public Evaluator {
 public:
  DeviceEvaluator(Problem problem, Compiler& compiler, TestBench& bench)
      : problem_(std::move(problem)), compiler_(compiler), bench_(bench) {}

  size_t Room() const override;
  size_t InFlight() const override { return candidates_.size(); }
  void Submit(const std::string& config) override;
  Evaluation Next(const std::optional<std::string>& incumbent) override;
  Evaluation Finals(std::span<const std::string> configs) override;

  // Like Next, but with every check and no timing. Gives the config, and its failure if any.
  std::pair<std::string, std::optional<Failure>> NextUntimed();

 private:
  void Request(const std::string& config);
  const OrFailure<Program>& Await(const std::string& config);
  Evaluation Evaluate(std::span<const std::string> configs,
                      const std::function<Verdict(std::span<const Program>)>& judge);
  void ForgetAllBut(std::span<const std::string> configs);

  Problem problem_;
  Compiler& compiler_;
  TestBench& bench_;
  std::deque<std::string> candidates_;
  std::deque<std::string> compiling_;
  std::map<std::string, OrFailure<Program>> compiled_;
};

}  // namespace tiletune
