#include "tuner/search/gaussian_process.h"

#include <Eigen/Cholesky>
#include <cmath>

namespace tiletune {
namespace {

using Eigen::ArrayXd;
using Eigen::ArrayXXf;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

// The priors are normal in the logarithms.
constexpr double kWeightSpread = 2;
constexpr double kUsualNoise = 0.01;
constexpr double kNoiseSpread = 1;
constexpr double kLeastNoise = 1e-3;
constexpr double kScaleSpread = 0.5;
constexpr double kLearningRate = 0.1;

// A row for each.
ArrayXXf Stack(std::span<const Features> samples) {
  ArrayXXf rows(samples.size(), samples.front().size());
  for (Index i = 0; i < rows.rows(); ++i)
    rows.row(i) = Eigen::ArrayXf::Map(samples[i].data(), rows.cols());
  return rows;
}

// Matérn 3/2, of a squared distance: times are not smooth in the knobs.
ArrayXXf Matern(const ArrayXXf& squares) {
  const ArrayXXf r = (3 * squares).sqrt();
  return (1 + r) * (-r).exp();
}

ArrayXXf MaternSlope(const ArrayXXf& squares) { return -1.5F * (-(3 * squares).sqrt()).exp(); }

}  // namespace

class GaussianProcess::Model {
 public:
  explicit Model(const std::vector<FeatureKind>& kinds)
      : kinds_(kinds), features_(std::ssize(kinds)), prior_(features_ + 2), spread_(features_ + 2) {
    for (Index f = 0; f < features_; ++f) prior_[f] = std::log(kinds[f].usual_weight);
    prior_.tail(2) << 0, std::log(kUsualNoise);
    spread_ << ArrayXd::Constant(features_, kWeightSpread), kScaleSpread, kNoiseSpread;
    logs_ = prior_;
  }

  // Climbs the posterior of the parameters by RMSProp.
  void Fit(ArrayXXf samples, const VectorXd& targets, int steps) {
    samples_ = std::move(samples);
    for (int step = 0;; ++step) {
      const ArrayXXf squares = SquaredDistances(samples_);
      Solve(squares, targets);
      if (step == steps) return;
      const ArrayXd gradient = LikelihoodGradient(squares) - (logs_ - prior_) / spread_.square();
      squared_gradient_ = squared_gradient_.size() == 0
                              ? gradient.square().eval()
                              : 0.9 * squared_gradient_ + 0.1 * gradient.square();
      logs_ += kLearningRate * gradient / (squared_gradient_.sqrt() + 0.1);
    }
  }

  std::vector<Prediction> Predict(const ArrayXXf& samples) const {
    const Eigen::MatrixXf covariances =
        static_cast<float>(scale()) * Matern(SquaredDistances(samples));
    const Eigen::VectorXf means = covariances.transpose() * coefficients_.cast<float>();
    const Eigen::MatrixXf lower = cholesky_.matrixLLT().cast<float>();
    const Eigen::VectorXf explained =
        lower.triangularView<Eigen::Lower>().solve(covariances).colwise().squaredNorm();
    std::vector<Prediction> predictions;
    for (Index i = 0; i < means.size(); ++i)
      predictions.push_back({means[i], std::sqrt(std::max(scale() - explained[i], 1e-6))});
    return predictions;
  }

 private:
  double scale() const { return std::exp(logs_[features_]); }
  double noise() const { return kLeastNoise + std::exp(logs_[features_ + 1]); }

  // Of each of our samples from one value of a feature.
  auto SquaredGaps(Index feature, float value) const {
    const float most = kinds_[feature].is_categorical ? 1 : HUGE_VALF;
    return (samples_.col(feature) - value).square().min(most);
  }

  // A column for each of the others.
  ArrayXXf SquaredDistances(const ArrayXXf& others) const {
    const Eigen::ArrayXf weights = logs_.exp().cast<float>();
    ArrayXXf squares = ArrayXXf::Zero(samples_.rows(), others.rows());
    for (Index j = 0; j < others.rows(); ++j) {
      for (Index f = 0; f < features_; ++f)
        squares.col(j) += weights[f] * SquaredGaps(f, others(j, f));
    }
    return squares;
  }

  void Solve(const ArrayXXf& squares, const VectorXd& targets) {
    MatrixXd covariances = scale() * Matern(squares).cast<double>();
    covariances.diagonal().array() += noise();
    cholesky_.compute(covariances);
    coefficients_ = cholesky_.solve(targets);
  }

  // Of the log of the marginal likelihood.
  ArrayXd LikelihoodGradient(const ArrayXXf& squares) const {
    const Index count = samples_.rows();
    const MatrixXd inverse = cholesky_.solve(MatrixXd::Identity(count, count));
    const ArrayXXf by_covariance =
        (0.5 * (coefficients_ * coefficients_.transpose() - inverse)).cast<float>();
    const ArrayXXf by_square = by_covariance * MaternSlope(squares);
    ArrayXd gradient = ArrayXd::Zero(features_ + 2);
    for (Index j = 0; j < count; ++j) {
      for (Index f = 0; f < features_; ++f)
        gradient[f] += scale() * (by_square.col(j) * SquaredGaps(f, samples_(j, f))).sum();
    }
    gradient.tail(2) << (by_covariance * Matern(squares)).sum(), by_covariance.matrix().trace();
    return gradient * logs_.exp();
  }

  const std::vector<FeatureKind> kinds_;
  const Index features_;
  // Of each feature's weight, then of the scale, and last of the noise.
  ArrayXd logs_;
  ArrayXd prior_;
  ArrayXd spread_;
  ArrayXd squared_gradient_;

  ArrayXXf samples_;
  Eigen::LLT<MatrixXd> cholesky_;
  VectorXd coefficients_;
};

GaussianProcess::GaussianProcess(const std::vector<FeatureKind>& kinds)
    : model_(std::make_unique<Model>(kinds)) {}

GaussianProcess::~GaussianProcess() = default;

void GaussianProcess::Fit(std::span<const Features> samples, std::span<const double> targets,
                          int steps) {
  model_->Fit(Stack(samples), VectorXd::Map(targets.data(), std::ssize(targets)), steps);
}

std::vector<Prediction> GaussianProcess::Predict(std::span<const Features> samples) const {
  return model_->Predict(Stack(samples));
}

}  // namespace tiletune
