#include "tuner/search/cost_model.h"

#include <xgboost/c_api.h>

#include <algorithm>
#include <cmath>

#include "common/error.h"

namespace tiletune {
namespace {

using Handle = std::unique_ptr<void, int (*)(void*)>;

constexpr int kTrees = 30;

void Check(int status) {
  if (status != 0) throw JobError("XGBoost failed: {}", XGBGetLastError());
}

Handle MakeMatrix(std::span<const float> rows, size_t count) {
  DMatrixHandle matrix = nullptr;
  Check(XGDMatrixCreateFromMat_omp(rows.data(), count, rows.size() / count, NAN, &matrix, 1));
  return {matrix, XGDMatrixFree};
}

}  // namespace

void CostModel::Observe(const Point& point, double cost) {
  AddFeatures(point, rows_);
  costs_.push_back(cost);
}

std::vector<float> CostModel::Predict(std::span<const Point> points) {
  Require(!costs_.empty() && !points.empty(), "there is nothing to learn from, or to predict");
  if (!trees_ || costs_.size() >= learnt_from_ + std::max<size_t>(2, learnt_from_ / 10)) Learn();
  std::vector<float> rows;
  for (const Point& point : points) AddFeatures(point, rows);
  bst_ulong count = 0;
  const float* speeds = nullptr;
  Check(XGBoosterPredict(trees_.get(), MakeMatrix(rows, points.size()).get(), 0, 0, 0, &count,
                         &speeds));
  std::vector<float> costs(count);
  std::transform(speeds, speeds + count, costs.begin(), std::negate());
  return costs;
}

// The generator's estimate; each word; each factor, and their product. Trees cannot multiply, so
// the products of the first two knobs' factors, a tile's area and a block's, are given too.
void CostModel::AddFeatures(const Point& point, std::vector<float>& rows) const {
  const Config config = space_.At(point);
  const auto add = [&](double feature) { rows.push_back(static_cast<float>(feature)); };
  add(std::log2(space_.foresee(config).cost));
  double inner_area = 0;
  double outer_area = 0;
  for (size_t knob = 0; knob < point.size(); ++knob) {
    const auto* factors = std::get_if<Factors>(&config[knob].value);
    const double inner =
        factors == nullptr ? static_cast<double>(point[knob]) : std::log2(factors->back());
    double outer = 0;
    for (size_t i = 0; factors != nullptr && i + 1 < factors->size(); ++i)
      outer += std::log2((*factors)[i]);
    for (const double feature : {inner, outer, inner + outer}) add(feature);
    inner_area += knob < 2 ? inner : 0;
    outer_area += knob < 2 ? outer : 0;
  }
  for (const double feature : {inner_area, outer_area}) add(feature);
}

// The label is the share of the best speed, so that the fit is closest where it matters.
void CostModel::Learn() {
  const double best = std::ranges::min(costs_);
  std::vector<float> speeds;
  for (const double cost : costs_) speeds.push_back(static_cast<float>(best / cost));
  const Handle matrix = MakeMatrix(rows_, speeds.size());
  Check(XGDMatrixSetFloatInfo(matrix.get(), "label", speeds.data(), speeds.size()));
  BoosterHandle booster = nullptr;
  void* const cached = matrix.get();
  Check(XGBoosterCreate(&cached, 1, &booster));
  trees_ = {booster, XGBoosterFree};
  // One thread, as another core may be being timed.
  for (const auto& [name, value] : {std::pair{"nthread", "1"},
                                    {"verbosity", "0"},
                                    {"max_depth", "4"},
                                    {"eta", "0.3"},
                                    {"tree_method", "exact"}}) {
    Check(XGBoosterSetParam(booster, name, value));
  }
  for (int tree = 0; tree < kTrees; ++tree)
    Check(XGBoosterUpdateOneIter(booster, tree, matrix.get()));
  learnt_from_ = costs_.size();
}

}  // namespace tiletune
