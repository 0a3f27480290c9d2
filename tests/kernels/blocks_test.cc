// Weights in blocks: kernels against the reference, and the check against planted faults.

#include "kernels/ops/matmul/blocks/block_space.h"
#include "tests/support/catch.h"
#include "tests/support/draw.h"
#include "tests/support/errors.h"
#include "tests/support/lavapipe.h"
#include "tests/support/rig.h"
#include "tests/support/tensors.h"

namespace tiletune {
namespace {

void CheckRandomBlocks(Rig& rig, uint64_t seed, int count) {
  Draw draw(seed);
  int checked = 0;
  for (int i = 0; i < count; ++i) {
    if (!rig.device.gpu) rig.device.target.threads = i % 4 == 3 ? 3 : 1;
    const std::string workload = draw.Blocks();
    const Problem problem = rig.ProblemFor(workload);
    const Config odd = draw.AnyConfig(problem, [&](const Knob& knob, Value& value) {
      if (knob.extent) value = Factors{draw.UpTo(3), draw.UpTo(rig.device.gpu ? 4 : 7)};
      if (knob.name == "tile_k" || knob.name == "split_k") value = Factors{draw.UpTo(5)};
    });
    const Config config = i % 5 == 0 ? Config() : odd;
    if (std::holds_alternative<Failure>(CompleteConfig(problem, config))) continue;
    rig.CheckRight(workload, Spell(config));
    ++checked;
  }
  CHECK(checked >= count / 2);
}

TEST_CASE("weights in blocks are right on x86", "[slow]") {
  const std::string isa = GENERATE("sse2", "avx2", "avx2+f16c+vnni", "avx512", "avx512+vnni");
  if (Skips(isa)) return;
  Rig rig(isa);
  CheckRandomBlocks(rig, std::accumulate(isa.begin(), isa.end(), 0), 40);
}

TEST_CASE("weights in blocks are right on ARM", "[slow]") {
  const std::string core = GENERATE("cortex-a53", "cortex-a76", "max", "cortex-a15", "cortex-r5f");
  if (Skips(core)) return;
  Rig rig(core);
  CheckRandomBlocks(rig, std::accumulate(core.begin(), core.end(), 0),
                    core == "cortex-r5f" ? 6 : 30);
}

TEST_CASE("weights in blocks are right in shaders, with and without dot products", "[slow]") {
  const std::string quirk = GENERATE("", "version-1.0");
  const Lavapipe lavapipe(quirk);
  Rig rig = Rig::ForGpu();
  CheckRandomBlocks(rig, quirk.size(), 14);
}

TEST_CASE("codes, scales and zero points are read as MatMulNBits has them") {
  Numbers data(18, 0);
  data[0] = 1, data[1] = 10, data[17] = 100;
  Numbers codes(16, 0xff);
  codes[0] = 0x52, codes[8] = 0x9f;
  const Tensors inputs = {{"data", Floats(data, {1, 18})},
                          {"weight", TensorOf(Element::kU8, codes, {1, 2, 8})},
                          {"scale", Floats({0.5, -2}, {1, 2})},
                          {"weight_zero_point", TensorOf(Element::kU8, {0x31}, {1, 1})}};
  Rig rig;
  const std::string workload = "packed_dense:m=1,n=1,k=18,dtype=q4,block=16";
  CHECK(rig.Run(workload + ",zeros=yes", inputs).At(0) ==
        (2 - 1 + 10 * (5 - 1)) * 0.5 - 2 * 100 * (9 - 3));
  CHECK(rig.Run(workload, inputs).At(0) == (2 - 8 + 10 * (5 - 8)) * 0.5 - 2 * 100 * (9 - 8));
}

TEST_CASE("quantised data keeps a NaN or an infinity to its own row, and zeros stay zeros") {
  Numbers data(size_t{4} * 32, 0);
  data[5] = NAN, data[32 + 5] = INFINITY, data[96] = 127, data[97] = 2.5;
  const Tensors inputs = {{"data", Floats(data, {4, 32})},
                          {"weight", TensorOf(Element::kU8, Numbers(16, 0x99), {1, 1, 16})},
                          {"scale", Floats({1}, {1, 1})}};
  const Numbers out = ValuesOf(Rig().Run("packed_dense:m=4,n=1,k=32,dtype=q4,act=i8", inputs));
  CHECK((std::isnan(out[0]) && std::isnan(out[1])));
  CHECK(Numbers(out.begin() + 2, out.end()) == Numbers{0, 129});
}

// A kernel that is right, but for some bits of one byte of its packed weight.
Program WithBitsFlipped(const Problem& problem, int64_t byte, int bits) {
  Plan plan = ValueOrThrow(GeneratePlan(problem, {}));
  Builder b("plant");
  const Address place = b.Bind(kPackedWeight, ir::Scalar::kU8) + byte;
  b.Store(place, LoadVector(place, 1, 1) ^ ir::Splat(bits, {ir::Scalar::kU8}), 1);
  plan.stages.insert(plan.stages.begin() + 1, {.kernel = b.Finish(), .is_setup = true});
  return CompilePlan(problem, plan);
}

TEST_CASE("the check catches one wrong nibble, scale or zero point, however long K is", "[slow]") {
  const std::string workload =
      fmt::format("packed_dense:m=1,n=16,k={},dtype={},zeros=yes,scales=f16,act={}",
                  GENERATE(64, 16384), GENERATE("q4", "q8"), GENERATE("f32", "i8"));
  Rig rig;
  const Problem problem = rig.ProblemFor(workload);
  const BlockLayout layout =
      MakeTiling(AsMatmul(problem), BlockOverlay(ValueOrThrow(CompleteConfig(problem, {})))).layout;
  REQUIRE(16 % layout.width == 0);
  TestBench bench(rig.agent, rig.TaskFor(workload));
  CHECK_FALSE(bench.Check(WithBitsFlipped(problem, 0, 0)).failure);
  Draw draw(1);
  for (int i = 0; i < 4; ++i) {
    const int64_t record = (draw.UpTo(layout.records()) - 1) * layout.record_bytes();
    const int64_t column = draw.UpTo(layout.width) - 1;
    // The least change of a code or a zero point, and an eighth to a quarter of a scale.
    for (const int64_t byte :
         {draw.UpTo(layout.scales_at()) - 1, layout.scales_at() + 2 * column + 1,
          layout.zero_points_at() + column}) {
      CAPTURE(workload, record, byte);
      const BenchResult result = bench.Check(WithBitsFlipped(problem, record + byte, 1));
      CHECK(result.failure.value_or(Failure()).fault == Fault::kWrongResult);
    }
  }
}

TEST_CASE("a block format is spelled once, and what cannot be had is refused") {
  const std::string shape = "packed_dense:m=1,n=2,k=3,";
  CHECK(Spell(ParseOne(shape + "act=F32,zeros=no,block=32,scales=f32,dtype=Q4")) ==
        shape + "dtype=q4");
  const Workload full = ParseOne(shape + "act=i8,scales=f16,zeros=yes,block=64,dtype=q8");
  CHECK(Spell(full) == shape + "dtype=q8,block=64,zeros=yes,scales=f16,act=i8");
  CHECK(full->Identifier() == "m1_n2_k3_q8_block64_zeros_scales_f16_act_i8");
  CHECK_THROWS_WITH(ParseOne(shape + "dtype=q4,block=48"), Says("use 16, 32, 64, 128 or 256"));
  CHECK_THROWS_WITH(ParseOne(shape + "dtype=q4,act=u8"), Says("use f32 or i8"));
  CHECK_THROWS_WITH(ParseOne(shape + "act=i8"), Says("is for dtype=q4 or q8"));
  CHECK_THROWS_WITH(ParseOne("dense:m=1,n=2,k=3,dtype=q4"), Says("is for packed_dense"));
  CHECK_THROWS_WITH(ParseOne("conv:h=4,w=4,c=4,n=4,kernel=1,dtype=q4"), Says("use dtype=i8w"));
}

}  // namespace
}  // namespace tiletune
