#include <bit>
#include <cmath>
#include <limits>

#include "tests/support/catch.h"
#include "tests/support/lavapipe.h"
#include "tests/support/rig.h"
#include "tests/support/tensors.h"

namespace tiletune {
namespace {

// The activation of each argument, from a matmul by 1.
std::vector<float> Activate(Rig& rig, const std::string& name,
                            const std::vector<float>& arguments) {
  const std::string workload =
      fmt::format("dense:m=1,n={},k=1,layout=kn,epilogue={}", arguments.size(), name);
  const BenchResult result =
      TestBench(rig.agent, rig.TaskFor(workload))
          .RunOn(rig.Build(workload),
                 {{"data", Floats({1})}, {"weight", Floats({arguments.begin(), arguments.end()})}});
  CHECK(result.failure.value_or(Failure()).detail.empty());
  REQUIRE(result.outputs.at("out").bytes.size() == BytesOf(arguments).size());
  return FromBytes<float>(result.outputs.at("out").bytes);
}

double TrueValue(const std::string& name, double x) {
  if (name == "gelu") return x * std::erfc(-x / std::sqrt(2)) / 2;
  if (name == "tanh") return std::tanh(x);
  return (name == "silu" ? x : 1) / (1 + std::exp(-x));
}

TEST_CASE("the smooth activations keep to their stated error over the whole range of floats",
          "[slow]") {
  const std::string isa =
      GENERATE("sse4", "avx2", "avx512", "cortex-a53", "cortex-a15", "cortex-a9", "vulkan");
  const Lavapipe lavapipe;
  if (isa != "vulkan") SkipUnlessRuns(isa);
  Rig rig = isa == "vulkan" ? Rig::ForGpu() : Rig(isa);
  std::vector<float> arguments;
  for (uint32_t bits = 0; bits < 0x7f800000; bits += 21377) {
    arguments.insert(arguments.end(), {std::bit_cast<float>(bits), -std::bit_cast<float>(bits)});
  }
  for (int i = -100000; i < 100000; ++i) arguments.push_back(static_cast<float>(i) * 7.1e-5F);

  for (const std::string name : {"gelu", "silu", "sigmoid", "tanh"}) {
    const std::vector<float> results = Activate(rig, name, arguments);
    double worst = 0;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const double value = TrueValue(name, arguments[i]);
      const double bound = name == "gelu"
                               ? kGeluError + 0x1p-24 * std::abs(value)
                               : kActivationFloor + kActivationRelativeError * std::abs(value);
      const double share = std::abs(results[i] - value) / bound;
      worst = std::max(worst, std::isnan(share) ? HUGE_VAL : share);
    }
    CAPTURE(isa, name);
    CHECK(worst < 1);
  }
}

TEST_CASE("the smooth activations pass NaN on, and take their limits at the infinities") {
  const std::string isa =
      GENERATE("sse4", "avx2", "avx512", "cortex-a53", "cortex-a15", "cortex-a9", "vulkan");
  const Lavapipe lavapipe;
  if (isa != "vulkan") SkipUnlessRuns(isa);
  Rig rig = isa == "vulkan" ? Rig::ForGpu() : Rig(isa);
  constexpr float kHuge = std::numeric_limits<float>::max();
  const std::map<std::string, std::vector<float>> expected = {{"gelu", {0, 0, 0, kHuge, INFINITY}},
                                                              {"silu", {0, 0, 0, kHuge, INFINITY}},
                                                              {"sigmoid", {0, 0, 0.5, 1, 1}},
                                                              {"tanh", {-1, -1, 0, 1, 1}}};
  for (const auto& [name, limits] : expected) {
    std::vector<float> results = Activate(rig, name, {-INFINITY, -kHuge, 0, kHuge, INFINITY, NAN});
    INFO(isa + " " + name);
    CHECK(std::isnan(results.back()));
    results.pop_back();
    CHECK(results == limits);
  }
}

}  // namespace
}  // namespace tiletune
