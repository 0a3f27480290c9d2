// Settles a model's decisions by timing each of its steps, as they run in the whole model. One
// trial tries another option at many sites, and each site is judged by the steps that it changes.
#pragma once

#include <functional>
#include <optional>

#include "tuner/model/graph/decisions.h"

namespace tiletune::model {

struct TimedStep {
  // As a Question's labels name it.
  std::string node;
  std::string site;
  // Equal for steps with the same code.
  std::string code;
  double seconds = 0;
};

struct ModelTrial {
  Decisions decisions;
  // In the order in which they run.
  std::vector<TimedStep> steps;
};

struct ModelTrials {
  // Empty if the model does not run with those answers.
  std::function<std::optional<ModelTrial>(const Answers&)> run;
  // Of the budget.
  std::function<double()> seconds_left;
};

// Starts from the first trial's answers, and takes only options that win twice.
Answers SearchDecisions(ModelTrial first, const ModelTrials& trials);

}  // namespace tiletune::model
