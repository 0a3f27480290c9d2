#include "tuner/model/estimate.h"

#include <algorithm>
#include <array>

#include "kernels/ops/registry.h"
#include "tuner/model/backend/at_sizes.h"

namespace tiletune::model {
namespace {

// Operations on floats at the peak that take as long as a byte from the second-level cache, and as
// one from memory, where no probe has said.
constexpr double kGuessedCacheRatio = 2;
constexpr double kGuessedMemoryRatio = 10;

// A map reads and writes tensors that have mostly left the nearest caches, though not the last.
constexpr double kShareOfCacheBandwidth = 0.25;

// To start a step, and to hand a GPU some work and hear back.
constexpr double kCpuStepSeconds = 0.1e-6;
// In a loop its code is at hand.
constexpr double kRepeatSeconds = 5e-9;
constexpr double kWakeThreadsSeconds = 1e-6;
constexpr double kGpuStepSeconds = 10e-6;
constexpr double kGpuTripSeconds = 150e-6;

class Estimator {
 public:
  Estimator(const PackagedModel& build, const Log& log) : build_(build), log_(log) {}

  Profile Run() const {
    Profile profile = OutlineProfile(build_, probed_);
    // Of the products that the log has timed, on the CPU and on the GPU.
    std::array<double, 2> logged{};
    std::array<double, 2> estimated{};
    for (size_t i = 0; i < profile.layers.size(); ++i) {
      LayerProfile& layer = profile.layers[i];
      const std::optional<double> known = FindLogged(i);
      layer.seconds = known.value_or(EstimateCost(i, layer));
      layer.source = known ? "log" : "estimate";
      logged[SideOf(i)] += known.value_or(0);
      estimated[SideOf(i)] += known ? EstimateCost(i, layer) : 0;
    }
    for (size_t i = 0; i < profile.layers.size(); ++i) {
      LayerProfile& layer = profile.layers[i];
      if (layer.source == "log" || layer.kind == "copy") continue;
      const size_t side = SideOf(i);
      const bool is_probed = probed_(side == 1, DType()).flops > 0;
      // The estimate is corrected by how far off it was for those.
      if (logged[side] > 0 && (!layer.workload.empty() || !is_probed))
        layer.seconds *= logged[side] / estimated[side];
      profile.is_guessed = profile.is_guessed || (!is_probed && logged[side] == 0);
    }
    const double seconds = profile.LayerSeconds() + CountTrips() * kGpuTripSeconds;
    profile.latency = {seconds, seconds, seconds};
    return profile;
  }

 private:
  size_t SideOf(size_t step) const {
    return build_.program.steps[step].engine == fb::Engine::Gpu ? 1 : 0;
  }
  const fb::BuildInfoT& InfoOf(bool of_gpu) const {
    return of_gpu ? *build_.model.gpu : *build_.model.cpu;
  }
  int ThreadsOf(bool of_gpu) const { return of_gpu ? 1 : static_cast<int>(build_.model.threads); }

  std::string IsaOf(bool of_gpu, const DType& dtype) const {
    const std::string arch(of_gpu ? kGpuArch : build_.program.arch);
    return Narrow(FindIsa(InfoOf(of_gpu).isa, arch), dtype).name;
  }

  // The time of this very config, in the model's cache mode if the log has that.
  std::optional<double> FindLogged(size_t step) const {
    const fb::LayerT& layer = build_.model.layers[step];
    if (layer.workload.empty()) return std::nullopt;
    const bool on_gpu = SideOf(step) == 1;
    const Workload workload = ParseWorkloads(layer.workload)[0];
    std::optional<double> seconds;
    for (const Record& record : log_.Winners(workload)) {
      const bool is_it = record.fingerprint == InfoOf(on_gpu).fingerprint &&
                         record.threads == ThreadsOf(on_gpu) && record.config == layer.config &&
                         record.isa == IsaOf(on_gpu, workload->dtype());
      if (is_it && (!seconds || record.cache == build_.model.cache))
        seconds = layer.repeats * record.time.seconds * (layer.flops / workload->Flops());
    }
    return seconds;
  }

  double EstimateCost(size_t index, const LayerProfile& layer) const {
    const fb::StepT& step = build_.program.steps[index];
    const bool on_gpu = SideOf(index) == 1;
    Limits limits = probed_(on_gpu, DType());
    if (limits.flops == 0) limits.flops = InfoOf(on_gpu).guessed_peak;
    if (limits.cache_bandwidth == 0) limits.cache_bandwidth = limits.flops / kGuessedCacheRatio;
    if (limits.memory_bandwidth == 0) limits.memory_bandwidth = limits.flops / kGuessedMemoryRatio;
    const double repeats = build_.model.layers[index].repeats;
    const double computing = repeats * build_.model.layers[index].effort / limits.flops;
    if (!layer.workload.empty()) return std::max(computing, layer.least_seconds);
    // A product's estimate has its packing in it, as has its time in the log.
    if (layer.kind == "pack") return 0;
    if (!IsOnHost(step))
      return repeats * kGpuStepSeconds + std::max(computing, layer.bytes / limits.memory_bandwidth);
    const double bandwidth =
        kShareOfCacheBandwidth * limits.cache_bandwidth * step.slots / ThreadsOf(false);
    const double starting =
        step.items > 1 ? repeats * kWakeThreadsSeconds
                       : (HasKernel(step) ? kCpuStepSeconds : 0) + repeats * kRepeatSeconds;
    return starting + std::max(computing, layer.bytes / bandwidth);
  }

  double CountTrips() const {
    double trips = 0;
    for (size_t i = 0; i < build_.program.steps.size(); ++i)
      trips +=
          SideOf(i) == 1 && (i == 0 || SideOf(i - 1) == 0) ? build_.model.layers[i].repeats : 0;
    return trips;
  }

  const PackagedModel& build_;
  const Log& log_;
  const FindLimits probed_ = Remembering([this](bool of_gpu, const DType& dtype) {
    return log_.LimitsOf(InfoOf(of_gpu).fingerprint, ThreadsOf(of_gpu), IsaOf(of_gpu, dtype), dtype)
        .highest;
  });
};

}  // namespace

Profile EstimateProfile(const PackagedModel& build, const Log& log) {
  return Estimator(AtUsualSizes(build), log).Run();
}

}  // namespace tiletune::model
