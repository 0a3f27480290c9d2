// Direct convolutions and pools: kernels against the reference, and the reference against values
// worked out by hand.

#include "tests/support/catch.h"
#include "tests/support/draw.h"
#include "tests/support/errors.h"
#include "tests/support/lavapipe.h"
#include "tests/support/rig.h"
#include "tests/support/tensors.h"

namespace tiletune {
namespace {

std::string DrawWindow(Draw& draw) {
  const auto pair = [&](int64_t most) {
    const int64_t down = draw.UpTo(most);
    return fmt::format("{}x{}", down, draw.UpTo(most));
  };
  const std::array<int64_t, 6> sizes = {6 + draw.UpTo(5), 8 + draw.UpTo(30), draw.UpTo(5) - 1,
                                        draw.UpTo(9) - 1, draw.UpTo(3) - 1,  draw.UpTo(5) - 1};
  const std::array<std::string, 3> options = {
      draw.OneOf<std::string>({"kernel=" + pair(7), "dilation=" + pair(2) + ",kernel=3x4"}),
      draw.OneOf<std::string>({"1", pair(3)}), draw.OneOf({"", "", ",images=2"})};
  return fmt::format("h={},w={},pad={}x{}x{}x{},{},stride={}{}", sizes[0], sizes[1], sizes[2],
                     sizes[3], sizes[4], sizes[5], options[0], options[1], options[2]);
}

std::string DrawDirect(Draw& draw, int turn) {
  const std::string window = DrawWindow(draw);
  const int64_t groups = draw.OneOf<int64_t>({1, 4}) * draw.UpTo(draw.UpTo(24));
  if (turn % 5 == 4)
    return fmt::format("max_pool:{},c={},dtype={}", window, groups,
                       draw.OneOf({"f32", "f16", "i8", "u8"}));
  const std::string dtype =
      draw.OneOf({"f32", "f32", "f16", "f16,acc=f16", "f16w", "i8w", "i8", "u8"});
  const std::string epilogue = dtype == "i8" || dtype == "u8"
                                   ? draw.OneOf({"bias", "bias+relu+requant", "residual+requant"})
                                   : draw.OneOf({"mul:2", "bias+relu6", "bias+silu+residual"});
  const std::string rest = fmt::format("{},dtype={},epilogue={}{}", window, dtype, epilogue,
                                       draw.OneOf({"", "", ",batch=2"}));
  const int64_t inputs = draw.UpTo(draw.UpTo(9));
  const int64_t outputs = draw.UpTo(draw.UpTo(20));
  if (turn % 5 == 3)
    return fmt::format("direct_conv:c={},n={},{}", inputs, 4 * groups + outputs / 2, rest);
  if (turn % 5 == 2)
    return fmt::format("direct_conv:c={},n={},groups={},{}", inputs * (groups % 7 + 1),
                       outputs * (groups % 7 + 1), groups % 7 + 1, rest);
  return fmt::format("depthwise:c={},n={},{}", groups,
                     groups * draw.OneOf<int64_t>({1, 1, 1, 2, 3}), rest);
}

TEST_CASE("direct convolutions and pools are right on every processor", "[slow]") {
  const Lavapipe lavapipe;
  const auto [processor, count] = GENERATE(table<std::string, int>({{"sse2", 20},
                                                                    {"avx2", 30},
                                                                    {"avx512", 40},
                                                                    {"cortex-a53", 10},
                                                                    {"cortex-a76", 20},
                                                                    {"cortex-a15", 10},
                                                                    {"cortex-r5f", 5},
                                                                    {"vulkan", 20}}));
  if (Skips(processor)) return;
  Rig rig(processor);
  Draw draw(std::accumulate(processor.begin(), processor.end(), 0));
  rig.CheckRandom(
      draw, count, [&](int i) { return DrawDirect(draw, i); },
      [&](const Knob& knob, Value& value) {
        if (knob.name == "tile_w") value = Factors{draw.UpTo(7)};
        if (knob.extent)
          value = Factors{draw.UpTo(3), draw.UpTo(3 * int64_t{rig.device.target.isa.lanes})};
      });
}

TEST_CASE("a window may be larger than its image, very long, or far dilated", "[slow]") {
  const Lavapipe lavapipe;
  Rig rig(GENERATE("", "vulkan"));
  for (const char* workload :
       {"depthwise:h=7,w=7,c=20,kernel=31,pad=15",
        "depthwise:h=24,w=26,c=4,kernel=23,dtype=u8,epilogue=requant",
        "depthwise:h=1,w=900,c=8,kernel=1x501,pad=0x250",
        "depthwise:h=1,w=700,c=8,kernel=1x3,dilation=1x256,pad=0x512x0x0",
        "max_pool:h=2,w=2,c=4,kernel=2,pad=3,dtype=i8", "max_pool:h=2,w=2,c=4,kernel=2,pad=3"})
    rig.CheckRight(workload, "");
}

TEST_CASE("a depthwise weight is [height, width, channel], and a group's inputs come before n") {
  Rig rig;
  const Tensor data = Floats({1, 10, 2, 20, 3, 30}, {1, 1, 3, 2});
  CHECK(ValuesOf(rig.Run("depthwise:h=1,w=3,c=2,kernel=1x2",
                         {{"data", data}, {"weight", Floats({1, 2, 3, 4}, {1, 2, 2})}})) ==
        Numbers{7, 100, 11, 160});
  CHECK(ValuesOf(rig.Run("direct_conv:h=1,w=3,c=2,n=2,kernel=1x1,stride=2",
                         {{"data", data}, {"weight", Floats({1, 2, 3, 4}, {1, 1, 2, 2})}})) ==
        Numbers{31, 42, 93, 126});
}

TEST_CASE("a pool keeps a NaN, wherever in its window that lies, and takes no padding for 0") {
  const Numbers out = ValuesOf(Rig().Run("max_pool:h=1,w=4,c=1,kernel=1x2,pad=0x1",
                                         {{"data", Floats({-3, NAN, -2, -1}, {1, 1, 4, 1})}}));
  CHECK((std::isnan(out[1]) && std::isnan(out[2])));
  CHECK(Numbers{out[0], out[3], out[4]} == Numbers{-3, -1, -1});
}

TEST_CASE("the check catches a kernel that misses one tap of the padding's edge") {
  Rig rig;
  const std::string shape =
      fmt::format("h=9,w=9,c=8,kernel=5,stride=2,dtype={}", GENERATE("f32", "f16", "u8"));
  const std::string kind = GENERATE("depthwise:", "max_pool:");
  TestBench bench(rig.agent, rig.TaskFor(kind + shape + ",pad=2"));
  CHECK_FALSE(bench.Check(rig.Build(kind + shape + ",pad=2")).failure);
  CHECK(bench.Check(rig.Build(kind + shape + ",pad=2x3x2x1")).failure.value_or(Failure()).fault ==
        Fault::kWrongResult);
}

TEST_CASE("a direct convolution is spelled once, and what it cannot have is refused") {
  CHECK(Spell(ParseOne("direct_conv:h=5,w=5,c=8,n=8,groups=8,kernel=3")) ==
        "depthwise:h=5,w=5,c=8,kernel=3x3");
  const auto [text, advice] = GENERATE(table<std::string, std::string>({
      {"depthwise:h=5,w=5,c=8,n=12,kernel=3", "do not make 8 equal groups"},
      {"direct_conv:h=5,w=5,c=64,n=8,kernel=3", "use conv"},
      {"depthwise:h=5,w=5,c=8,kernel=3,dtype=bf16", "cannot have dtype=bf16"},
      {"depthwise:h=5,w=5,c=8,kernel=7", "does not fit"},
      {"max_pool:h=5,w=5,c=8,kernel=3,dtype=f16w", "use f32, f16, i8 or u8"},
  }));
  CHECK_THAT(Complaint([&spelling = text] { ParseWorkloads(spelling); }), Says(advice));
}

}  // namespace
}  // namespace tiletune
