// Regression that also says how sure it is. Each feature has a weight in the distance between two
// samples, which is learnt, so features that explain nothing come to be ignored.
#pragma once

#include <memory>
#include <span>
#include <vector>

namespace tiletune {

using Features = std::vector<float>;

struct FeatureKind {
  // Then two values are the same or not, and none is nearer than another.
  bool is_categorical = false;
  // Before any is learnt.
  double usual_weight = 1;
};

struct Prediction {
  double mean = 0;
  double deviation = 0;
};

class GaussianProcess {
 public:
  explicit GaussianProcess(const std::vector<FeatureKind>& kinds);
  ~GaussianProcess();

  // The targets should have a mean near 0 and a deviation near 1. The weights go on from those of
  // the last fit, for so many steps. It takes time by the cube of the samples.
  void Fit(std::span<const Features> samples, std::span<const double> targets, int steps);

  std::vector<Prediction> Predict(std::span<const Features> samples) const;

 private:
  class Model;
  std::unique_ptr<Model> model_;
};

}  // namespace tiletune
