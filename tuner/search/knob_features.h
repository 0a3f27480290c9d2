// What a model may learn from a point, knowing nothing of what its knobs mean: for each number, its
// place among the knob's others and how well it fits hardware; and for each knob, which value it
// is.
#pragma once

#include "kernels/space/space.h"
#include "tuner/search/gaussian_process.h"

namespace tiletune {

class KnobFeatures {
 public:
  explicit KnobFeatures(const Space& space);

  const std::vector<FeatureKind>& kinds() const { return kinds_; }
  Features Of(const Point& point) const;

 private:
  // With a number for each of the knob's values. One that has the same for all is left out.
  void Add(size_t knob, std::vector<float> column, FeatureKind kind);
  void AddNumber(size_t knob, const std::vector<double>& numbers);

  std::vector<FeatureKind> kinds_;
  std::vector<std::pair<size_t, std::vector<float>>> columns_;
};

}  // namespace tiletune
