// Attention: kernels against the reference, and the reference against values worked out by hand.

#include "tests/support/catch.h"
#include "tests/support/draw.h"
#include "tests/support/errors.h"
#include "tests/support/lavapipe.h"
#include "tests/support/rig.h"
#include "tests/support/tensors.h"

namespace tiletune {
namespace {

std::string DrawAttention(Draw& draw) {
  const int64_t unit = draw.OneOf<int64_t>({1, 4});
  const std::array<int64_t, 6> sizes = {
      draw.UpTo(draw.UpTo(120)), draw.UpTo(draw.UpTo(200)),   draw.UpTo(2),
      draw.UpTo(draw.UpTo(6)),   unit * draw.UpTo(40 / unit), unit * draw.UpTo(80 / unit)};
  const std::array<std::string, 5> options = {
      draw.OneOf({"1", "2"}), draw.OneOf({"no", "yes"}), draw.OneOf({"heads", "tokens"}),
      draw.OneOf({"safe", "plain", "no_nan"}), draw.OneOf({"f32", "f32", "f16", "f16w", "bf16"})};
  return fmt::format(
      "attention:q={},kv={},kv_heads={},heads={},d={},dv={},batch={},causal={},layout={},softmax={}"
      ",dtype={}",
      sizes[0], sizes[1], sizes[2], sizes[2] * sizes[3], sizes[4], sizes[5], options[0], options[1],
      options[2], options[3], options[4]);
}

TEST_CASE("attention is right on every processor", "[slow]") {
  const Lavapipe lavapipe;
  const auto [processor, count] = GENERATE(table<std::string, int>({{"sse2", 12},
                                                                    {"avx2", 20},
                                                                    {"avx512", 20},
                                                                    {"avx512+bf16", 20},
                                                                    {"cortex-a53", 8},
                                                                    {"max", 12},
                                                                    {"cortex-a15", 6},
                                                                    {"cortex-r5f", 3},
                                                                    {"vulkan", 12}}));
  if (Skips(processor)) return;
  Rig rig(processor);
  Draw draw(std::accumulate(processor.begin(), processor.end(), 0));
  rig.CheckRandom(
      draw, count, [&](int) { return DrawAttention(draw); },
      [&](const Knob& knob, Value& value) {
        if (knob.name == "tile_kv") value = Factors{draw.UpTo(7), draw.UpTo(5)};
        if (knob.name == "tile_q" && rig.device.gpu) value = Factors{draw.UpTo(5), draw.UpTo(3)};
      });
}

TEST_CASE("the last query lines up with the last key, and one that sees no key gives zeros") {
  const Tensors inputs = {{"query", Floats({0, 0, std::log(3.0)}, {1, 1, 3, 1})},
                          {"key", Floats({0, 1}, {1, 1, 2, 1})},
                          {"value", Floats({4, 8}, {1, 1, 2, 1})}};
  const std::string workload = "attention:q=3,kv=2,heads=1,d=1,causal=yes";
  Rig rig;
  const Numbers out = ValuesOf(rig.Run(workload, inputs));
  CHECK(Numbers{out[0], out[1]} == Numbers{0, 4});
  CHECK(out[2] == Approx(7));
  CHECK(std::isnan(rig.Run(workload + ",softmax=plain", inputs).At(0)));
}

// The reference is plain, so a run is checked against what an unfused graph gives.
TEST_CASE("infinities, NaNs and huge values go where they would with the scores stored", "[slow]") {
  const Lavapipe lavapipe;
  Rig rig(GENERATE("", "vulkan"));
  const int64_t q = GENERATE(2, 70);
  const std::string workload = fmt::format("attention:q={},kv=90,heads=1,d=4,causal=yes,softmax={}",
                                           q, GENERATE("safe", "no_nan"));
  for (const auto& [name, value] :
       {std::pair("value", HUGE_VAL), {"key", NAN}, {"query", -HUGE_VAL}}) {
    CAPTURE(workload, name);
    Tensors inputs = GenerateInputs(ParseOne(workload)->Inputs(),
                                    ParseOne(workload)->MakeTestVectors().back().patterns);
    inputs.at(name).Set(inputs.at(name).size() - 3, value);
    const Numbers out = ValuesOf(rig.Run(workload, inputs));
    const bool has_nan = std::ranges::any_of(out, [](double x) { return std::isnan(x); });
    CHECK(has_nan == (name == std::string("value") || workload.ends_with("safe")));
  }
  const Tensors huge = {{"query", Floats(Numbers(q * 4, 0), {1, 1, q, 4})},
                        {"value", Floats(Numbers(360, 1e38), {1, 1, 90, 4})}};
  CHECK(rig.Run(workload, huge).At(0) == Approx(1e38));
}

TEST_CASE("the check catches a kernel that misses the last of many keys") {
  Rig rig;
  const std::string workload =
      fmt::format("attention:q=2,kv=4000,heads=1,d=16,dtype={}", GENERATE("f32", "f16", "bf16"));
  TestBench bench(rig.agent, rig.TaskFor(workload));
  CHECK_FALSE(bench.Check(rig.Build(workload)).failure);
  CHECK(bench.Check(rig.Build(workload + ",causal=yes")).failure.value_or(Failure()).fault ==
        Fault::kWrongResult);
}

TEST_CASE("attention's scratch memory grows with the length, and not with its square") {
  const Rig rig;
  const auto scratch = [&](int length) {
    uint64_t bytes = 0;
    for (const fb::BufferT& buffer :
         rig.Build(fmt::format("attention:q={0},kv={0},heads=2,d=64", length), "pack=yes").buffers)
      bytes += buffer.role == fb::Role::Scratch ? buffer.bytes : 0;
    return bytes;
  };
  CHECK(scratch(8192) <= 4 * scratch(2048));
}

TEST_CASE("what attention cannot have is refused") {
  const auto [keys, advice] = GENERATE(table<std::string, std::string>({
      {"heads=6,kv_heads=4,d=8", "use a multiple"},
      {"heads=2,d=8,dtype=u8", "use f32, f16, f16w or bf16"},
      {"heads=2,d=5000", "use at most 1024"},
      {"heads=2,d=8,causal=true", "use no or yes"},
  }));
  CHECK_THAT(Complaint([&own = keys] { ParseWorkloads("attention:q=4,kv=4," + own); }),
             Says(advice));
}

}  // namespace
}  // namespace tiletune
