#include "tuner/model/variants.h"

#include "kernels/ops/matmul/matmul.h"
#include "kernels/ops/matmul/row_ranges.h"

namespace tiletune::model {
namespace {

// From here on, more rows change little of what the best kernel is.
constexpr int64_t kManyRows = 512;
// How far apart in rows two kernels must be, if the user has named the size, and if not.
constexpr double kUsualRatio = 1.5;
constexpr double kOtherRatio = 4;
constexpr double kOtherWeight = 0.25;

// Between a bound and the usual values.
constexpr int kSamples = 32;

// The call's sizes in one run.
struct Sample {
  Shape sizes;
  double weight = 1;

  int64_t rows() const { return std::max<int64_t>(MatmulSizes::Of(sizes).m.fixed(), 1); }
};

class Sampler {
 public:
  Sampler(const Graph& graph, const KernelCall& call)
      : symbols_(graph.symbols()), sizes_(call.open_sizes) {}

  // The lead's first.
  std::vector<Sample> Choose() {
    size_t usuals = 1;
    for (const auto& [id, symbol] : in_rows_) usuals = std::max(usuals, symbols_[id].usual.size());
    for (size_t i = 0; i < usuals; ++i)
      Offer(std::bind_front(&Sampler::UsualValue, this, i), kUsualRatio, 1);
    for (int step = -kSamples; step <= kSamples; ++step)
      Offer(std::bind_front(&Sampler::Between, this, static_cast<double>(step) / kSamples),
            kOtherRatio, kOtherWeight);
    return chosen_;
  }

 private:
  // From the largest down. A symbol with fewer stays at its least.
  int64_t UsualValue(size_t i, const Symbol& symbol) const {
    const std::vector<int64_t>& usual = symbols_[symbol.id].usual;
    return usual.empty()
               ? symbol.usual
               : std::clamp(usual.rbegin()[static_cast<int>(std::min(i, usual.size() - 1))],
                            symbol.low, symbol.high);
  }

  // By equal ratios, from the lower bounds at -1 through the usual values to the upper at 1.
  int64_t Between(double place, const Symbol& symbol) const {
    if (!in_rows_.contains(symbol.id)) return symbol.usual;
    const auto usual = static_cast<double>(std::max<int64_t>(symbol.usual, 1));
    const auto bound =
        static_cast<double>(std::max<int64_t>(place < 0 ? symbol.low : symbol.high, 1));
    return std::llround(usual * std::pow(bound / usual, std::abs(place)));
  }

  // Each gets the same time in a run, whatever its size.
  void Offer(const SymbolValues& values, double least_ratio, double weight) {
    Sample sample{sizes_.At(values), weight};
    const auto capped = [](const Sample& s) {
      return static_cast<double>(std::min(s.rows(), kManyRows));
    };
    const auto is_near = [&](const Sample& other) {
      return std::max(capped(sample) / capped(other), capped(other) / capped(sample)) < least_ratio;
    };
    if (std::ranges::any_of(chosen_, is_near)) return;
    if (!chosen_.empty()) sample.weight *= capped(chosen_[0]) / capped(sample);
    chosen_.push_back(sample);
  }

  const std::vector<GraphSymbol>& symbols_;
  const Sizes& sizes_;
  const std::map<int, Symbol> in_rows_ = MatmulSizes::Of(sizes_).m.Symbols();
  std::vector<Sample> chosen_;
};

}  // namespace

std::vector<Variant> VariantsOf(const Graph& graph, const KernelCall& call) {
  if (call.open_sizes.empty() || call.workload.As<Matmul>() == nullptr) return {{call}};
  const std::vector<Sample> samples = Sampler(graph, call).Choose();
  if (samples.size() == 1) return {{call}};
  std::set<int64_t> tuned;
  for (const Sample& sample : samples) tuned.insert(sample.rows());
  MatmulSizes sizes = MatmulSizes::Of(call.open_sizes);
  const Size rows = sizes.m;
  std::vector<Variant> variants;
  for (const Sample& sample : samples) {
    const auto [begin, end] = RowsServedBy(sample.rows(), tuned, {rows.low(), rows.high() + 1});
    Variant& variant =
        variants.emplace_back(call, IsBelow(begin - 1, rows) * IsBelow(rows, end), sample.weight);
    variant.call.workload = call.workload->Resized(sample.sizes);
    sizes.m = Clamp(rows, begin, end - 1);
    std::ranges::copy(sizes.List(), variant.call.open_sizes.begin());
    if (call.workload->packs_ahead()) variant.call.lead = Tunable(call.workload);
  }
  return variants;
}

}  // namespace tiletune::model
