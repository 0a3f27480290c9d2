// The values at which narrow types go wrong, with answers worked out by hand.

#include <cmath>

#include "tests/support/catch.h"
#include "tests/support/lavapipe.h"
#include "tests/support/rig.h"
#include "tests/support/tensors.h"

namespace tiletune {
namespace {

using enum Element;

void OnEachDevice(const std::function<void(Rig&)>& check) {
  for (const char* processor : {"sse2", "avx2", "avx512", "avx512+vnni", "cortex-a53", "cortex-a76",
                                "max", "cortex-a9", "cortex-a15", "cortex-r5f"}) {
    if (Skips(processor)) continue;
    INFO(processor);
    Rig rig(processor);
    check(rig);
  }
  const Lavapipe lavapipe;
  Rig rig = Rig::ForGpu();
  for (const Isa& isa : {rig.device.target.isa, FindIsa(kVulkanIsa)}) {
    INFO(isa.name);
    rig.device.target.isa = isa;
    check(rig);
  }
}

TEST_CASE("the largest sums at the deepest K neither saturate nor overflow", "[slow]") {
  constexpr int64_t kK = kMaxIntegerDepth;
  Numbers weights(kK, -128);
  weights.resize(2 * kK, 127);
  const Tensor weight = TensorOf(kI8, weights);
  OnEachDevice([&](Rig& rig) {
    for (const auto& [name, element] : {std::pair{"u8", kU8}, std::pair{"i8", kI8}}) {
      const std::string workload = fmt::format("packed_dense:m=2,n=2,k={},dtype={}", kK, name);
      const auto run = [&, type = element](double value, double zero_point) {
        return ValuesOf(rig.Run(workload, {{"data", TensorOf(type, Numbers(2 * kK, value))},
                                           {kDataZeroPoint, TensorOf(type, {zero_point})},
                                           {"weight", weight}}));
      };
      const ElementTraits& range = TraitsOf(element);
      CHECK(run(range.highest, range.lowest) ==
            Numbers{-2147483520, 2130706305, -2147483520, 2130706305});
      CHECK(run(range.lowest, range.highest) ==
            Numbers{2147483520, -2130706305, 2147483520, -2130706305});
    }
  });
}

TEST_CASE("requant rounds half to even before it adds the zero point, and saturates") {
  OnEachDevice([](Rig& rig) {
    const auto run = [&](const std::string& dtype, Element element) {
      return ValuesOf(
          rig.Run("dense:m=1,n=11,k=1,epilogue=bias+requant,dtype=" + dtype,
                  {{"data", TensorOf(element, {1})},
                   {"weight", TensorOf(kI8, {1, 3, 5, -1, -3, -5, 127, -128, 0, 0, 1})},
                   {"bias", TensorOf(kI32, {0, 0, 0, 0, 0, 0, 0, 0, INT32_MAX, INT32_MIN, 9})},
                   {"scale", Floats({0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 3, 3, 1e30, INFINITY, -0.25})},
                   {"out_zero_point", TensorOf(element, {101})}}));
    };
    CHECK(run("u8", kU8) == Numbers{101, 103, 103, 101, 99, 99, 255, 0, 255, 0, 99});
    CHECK(run("i8", kI8) == Numbers{101, 103, 103, 101, 99, 99, 127, -128, 127, -128, 99});
  });
}

TEST_CASE("a CPU widens every half exactly, and rounds each product to the nearest", "[slow]") {
  std::vector<uint16_t> all(0x10000);
  std::iota(all.begin(), all.end(), 0);
  all[0xffff] = all[0xfdff] = 0;  // These NaNs would be taken for poison.
  const Tensor weight{kF16, {0x10000}, std::string(BytesOf(all))};
  const Tensor data = TensorOf(kF16, {1, 1.5, 0.3, 0x1p-12, 1000});
  OnEachDevice([&](Rig& rig) {
    if (rig.device.gpu) return;
    const Tensor out =
        rig.Run("dense:m=5,n=65536,k=1,layout=kn,dtype=f16", {{"data", data}, {"weight", weight}});
    Tensor expected = out;
    int wrong = 0;
    for (size_t i = 0; i < out.size(); ++i) {
      expected.Set(i, data.At(i / all.size()) * weight.At(i % all.size()));
      const bool both_nan = std::isnan(out.At(i)) && std::isnan(expected.At(i));
      wrong += out.At(i) == expected.At(i) || both_nan ? 0 : 1;
    }
    CHECK(wrong == 0);
  });
}

TEST_CASE("halves are summed as floats unless the workload says otherwise") {
  // From 2048 on, a half takes no notice of a 1.
  constexpr int kK = 60000;
  const Tensor ones = TensorOf(kF16, Numbers(kK, 1));
  OnEachDevice([&](Rig& rig) {
    const auto sum = [&](const char* acc) {
      const std::string workload =
          fmt::format("packed_dense:m=1,n=1,k={},dtype=f16,acc={}", kK, acc);
      const char* config =
          rig.device.gpu ? "split_k=1,tile_k=1x1,group=1" : "tile_k=60000x1,group=1";
      return rig.Run(workload, {{"data", ones}, {"weight", ones}}, config).At(0);
    };
    CHECK(sum("f32") == kK);
    CHECK((sum("f16") < kK) == rig.device.target.isa.MultipliesHalves());
  });
}

}  // namespace
}  // namespace tiletune
