#pragma once

#include <map>
#include <set>

#include "tuner/search/cost_model.h"
#include "tuner/search/sweep.h"

namespace tiletune {

// Opens with the hints and the landmarks, and then descends from the best point so far, by the
// steps that look best: those that the estimate likes, of a kind that has paid before. It spends
// no trial on a point that does the same work as one before it, while any other is left.
class Guided final : public Strategy {
 public:
  // With a `model_period` of N, every Nth proposal after the opening is a learnt model's.
  Guided(const Space& space, uint64_t seed, std::vector<Point> hints,
         std::optional<int> model_period);

  std::optional<Point> Propose(const IsFresh& is_fresh) override;
  void Observe(const Point& point, double cost) override;

 private:
  // A change of one knob.
  struct Step {
    std::string kind;
    double cost_before;
  };

  // The logarithms of the ratios by which steps of one kind have changed the cost.
  struct Effect {
    double sum = 0;
    int count = 0;
  };

  std::optional<Point> Choose(const IsFresh& is_new);
  std::optional<Point> Descend(const IsFresh& is_new);
  std::optional<Point> AskModel(const IsFresh& is_new);
  Foresight Foresee(const Point& point) const { return space_.foresee(space_.At(point)); }

  const Space& space_;
  std::mt19937_64 random_;
  std::vector<Point> opening_;
  const std::optional<int> model_period_;
  CostModel model_;
  int turn_ = 0;
  std::set<std::string> essences_;
  std::multimap<double, Point> ranking_;
  std::set<Point> exhausted_;
  std::map<Point, Step> steps_;
  std::map<std::string, Effect> effects_;
  RandomSweep rest_;
};

}  // namespace tiletune
