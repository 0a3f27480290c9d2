// Generated kernels against the reference, through the real agent, with every check.

#include "common/text.h"
#include "tests/support/catch.h"
#include "tests/support/draw.h"
#include "tests/support/rig.h"
#include "tests/support/tensors.h"

namespace tiletune {
namespace {

// Any at all, where a search keeps to those that fit.
Config OddConfig(Draw& draw, const Problem& problem) {
  return draw.AnyConfig(problem, [&](const Knob& knob, Value& value) {
    if (knob.extent)
      value = Factors{draw.UpTo(4), draw.UpTo(knob.name == "tile_n" ? draw.UpTo(70) : 9)};
    if (knob.name == "parts") value = Factors{draw.UpTo(2), draw.UpTo(3), draw.UpTo(3)};
  });
}

void CheckRandomKernels(const std::string& isa) {
  SkipUnlessRuns(isa);
  Draw draw(std::accumulate(isa.begin(), isa.end(), 0));
  int checked = 0;
  for (const int threads : {1, 3}) {
    Rig rig(isa, threads);
    for (int i = 0; i < 45; ++i) {
      const std::string workload = draw.Workload();
      Config config = i % 5 == 0 ? Config() : OddConfig(draw, rig.ProblemFor(workload));
      if (!MakeAllowed(rig.ProblemFor(workload), config)) continue;
      rig.CheckRight(workload, Spell(config));
      ++checked;
    }
  }
  CHECK(checked >= 50);
}

TEST_CASE("random shapes and configs are right with SSE2", "[slow]") { CheckRandomKernels("sse2"); }
TEST_CASE("random shapes and configs are right with SSE4", "[slow]") { CheckRandomKernels("sse4"); }
TEST_CASE("random shapes and configs are right with AVX2", "[slow]") { CheckRandomKernels("avx2"); }
TEST_CASE("random shapes and configs are right with AVX-512") { CheckRandomKernels("avx512"); }
TEST_CASE("random shapes and configs are right on aarch64", "[slow]") {
  CheckRandomKernels("cortex-a53");
}
TEST_CASE("random shapes and configs are right on ARMv7", "[slow]") {
  CheckRandomKernels("cortex-a9");
}
TEST_CASE("random shapes and configs are right on ARMv7 without NEON", "[slow]") {
  CheckRandomKernels("cortex-r5f");
}
TEST_CASE("random shapes and configs are right on ARMv7 with FMA", "[slow]") {
  CheckRandomKernels("cortex-a15");
}

void CheckNarrowKernels(Rig& rig, uint64_t seed, const std::vector<std::string>& dtypes,
                        int count) {
  Draw draw(seed);
  int checked = 0;
  for (int i = 0; i < count; ++i) {
    rig.device.target.threads = i % 7 < 5 ? 1 : 3;
    const std::string workload = draw.Workload(1, dtypes[i % dtypes.size()]);
    Config config = i % 5 == 0 ? Config() : OddConfig(draw, rig.ProblemFor(workload));
    // A turn of bytes is several times as deep.
    if (i % 5 > 2) config[2].value = Factors{draw.UpTo(3), draw.UpTo(40)};
    if (!MakeAllowed(rig.ProblemFor(workload), config)) continue;
    rig.CheckRight(workload, Spell(config));
    ++checked;
  }
  CHECK(checked >= count / 2);
}

void CheckNarrowKernels(const std::string& processor, const std::string& isa) {
  SkipUnlessRuns(processor);
  Rig rig(processor);
  REQUIRE(rig.device.target.isa.name == isa);
  CheckNarrowKernels(rig, std::accumulate(processor.begin(), processor.end(), 0), kNarrowTypes, 72);
}

TEST_CASE("narrow types are right with SSE2", "[slow]") { CheckNarrowKernels("sse2", "sse2"); }
TEST_CASE("narrow types are right with SSE4", "[slow]") { CheckNarrowKernels("sse4", "sse4"); }
TEST_CASE("narrow types are right with AVX2", "[slow]") { CheckNarrowKernels("avx2", "avx2+f16c"); }
TEST_CASE("narrow types are right with AVX-512") { CheckNarrowKernels("avx512", "avx512"); }
TEST_CASE("narrow types are right with AVX-512 VNNI") {
  CheckNarrowKernels("avx512+vnni", "avx512+vnni");
}
TEST_CASE("narrow types are right with AVX-512 BF16") {
  CheckNarrowKernels("avx512+vnni+bf16", "avx512+vnni+bf16");
}
TEST_CASE("narrow types are right on plain NEON", "[slow]") {
  CheckNarrowKernels("cortex-a53", "neon");
}
TEST_CASE("narrow types are right with sdot and fp16", "[slow]") {
  CheckNarrowKernels("cortex-a76", "neon+fp16+dotprod");
}
TEST_CASE("narrow types are right with smmla and bfmmla", "[slow]") {
  CheckNarrowKernels("max", "neon+fp16+dotprod+i8mm+bf16");
}
TEST_CASE("narrow types are right on ARMv7", "[slow]") { CheckNarrowKernels("cortex-a9", "neon"); }
TEST_CASE("narrow types are right on ARMv7 with FMA", "[slow]") {
  CheckNarrowKernels("cortex-a15", "neonfma");
}
TEST_CASE("narrow types are right on ARMv7 without NEON", "[slow]") {
  CheckNarrowKernels("cortex-r5f", "vfp");
}

TEST_CASE("bytes are right with AVX-VNNI, or else in AVX-512's encoding of the same instructions") {
  const bool has_it = CanRun("avx2+vnni");
  if (!has_it && !CanRun("avx512+vnni")) Skip("this processor has no VNNI");
  Rig rig(has_it ? "avx2+vnni" : "avx512+vnni");
  rig.device.target.isa.lanes = 8;
  CheckNarrowKernels(rig, 1, {"u8", "i8"}, 40);
}

TEST_CASE("random convolutions and configs are right, of every type", "[slow]") {
  const std::string processor = GENERATE("", "sse2", "max", "cortex-a15");
  SkipUnlessRuns(processor);
  Rig rig(processor);
  Draw draw(std::accumulate(processor.begin(), processor.end(), 0));
  int checked = 0;
  for (int i = 0; i < 28; ++i) {
    rig.device.target.threads = i % 3 == 0 ? 3 : 1;
    const std::string workload = draw.Conv(i % 2 == 0 ? "f32" : draw.OneOf(kNarrowTypes));
    Config config = i % 5 == 0 ? Config() : OddConfig(draw, rig.ProblemFor(workload));
    if (!MakeAllowed(rig.ProblemFor(workload), config)) continue;
    rig.CheckRight(workload, Spell(config));
    ++checked;
  }
  CHECK(checked >= 10);
}

TEST_CASE("a strict division is exact") {
  Rig rig;
  const Tensors inputs = {{"data", Floats({41}, {1, 1})}, {"weight", Floats({1}, {1, 1})}};
  const std::string workload = "dense:m=1,n=1,k=1,epilogue=div:41";
  CHECK(rig.Run(workload + ",math=strict", inputs).At(0) == 1);
  CHECK(rig.Run(workload, inputs).At(0) == 41 * (1.F / 41));
}

TEST_CASE("rows in pairs are right for any count of rows and columns") {
  Rig rig("max");
  for (const int m : {1, 2, 3, 7}) {
    for (const int n : {1, 2, 5, 14}) {
      for (const char* type : {"u8", "bf16"}) {
        rig.CheckRight(
            fmt::format("packed_dense:m={},n={},k=29,dtype={},epilogue=bias", m, n, type),
            "tile_m=4,tile_n=6,group=2");
      }
    }
  }
}

TEST_CASE("an image that is rounded to bfloat16 ahead of its convolution is right") {
  const std::string processor = GENERATE("avx512+vnni+bf16", "max");
  if (Skips(processor)) return;
  Rig rig(processor, 2);
  for (const std::string shape : {"c=5,batch=2", "c=6,images=3", "c=32"}) {
    const std::string workload = "conv:h=9,w=7,n=20,kernel=3,pad=1,dtype=bf16," + shape;
    CHECK(rig.Build(workload).steps.size() == 3);  // Packing, rounding and multiplying.
    rig.CheckRight(workload, "");
  }
}

TEST_CASE("the probes and the eviction of cold weights run on every kind of processor", "[slow]") {
  const std::string processor =
      GENERATE("sse2", "sse4", "avx2", "avx512", "avx512+vnni", "max", "cortex-a76", "cortex-a53",
               "cortex-a15", "cortex-a9", "cortex-r5f");
  SkipUnlessRuns(processor);
  Rig rig(processor);
  Task task = rig.TaskFor("packed_dense:m=3,n=5,k=7");
  task.cache = "cold";
  std::vector<Program> programs = {rig.Build("packed_dense:m=3,n=5,k=7")};
  for (const Probe probe : {Probe::kMultiply, Probe::kReadMemory, Probe::kReadCache})
    programs.push_back(BuildProbe(probe, rig.device.target, {}));
  for (const std::string& dtype : kNarrowTypes) {
    const DType type = ParseOne("dense:m=1,n=1,k=1,dtype=" + dtype)->dtype();
    programs.push_back(BuildProbe(Probe::kMultiply, rig.device.target, type));
  }
  const BenchResult result = TestBench(rig.agent, task).Race(programs, 1e-6);
  CHECK(result.failure.value_or(Failure()).detail == "");
  CHECK(result.times.size() == programs.size());
}

TEST_CASE("no remainder is dropped, whether a tile divides its extent or exceeds it", "[slow]") {
  const std::string isa = GENERATE("sse2", "sse4", "avx2", "avx512", "cortex-a53", "cortex-a15",
                                   "cortex-a9", "cortex-r5f");
  SkipUnlessRuns(isa);
  Rig rig(isa);
  for (const char* form : {",pack=yes", ",pack=no"}) {
    rig.CheckRight("dense:m=10,n=10,k=10", fmt::format("tile_m=3,tile_n=5,tile_k=8{}", form));
    rig.CheckRight("dense:m=13,n=31,k=37", fmt::format("tile_m=2x4,tile_n=2x4,tile_k=2x8{}", form));
    rig.CheckRight("dense:m=2,n=3,k=5",
                   fmt::format("tile_m=9x64,tile_n=9x256,tile_k=9x999{}", form));
  }
}

TEST_CASE("a matmul is right on both sides of every tile edge") {
  Rig rig;
  const int nr = 2 * rig.device.target.isa.lanes;
  const auto around = [](int tile) { return std::array{1, tile, tile + 1, 3 * tile - 1}; };
  for (const int m : around(4)) {
    for (const int n : around(nr)) {
      for (const int k : around(16)) {
        rig.CheckRight(fmt::format("packed_dense:m={},n={},k={},epilogue=bias+relu", m, n, k),
                       fmt::format("tile_m=2x4,tile_n=2x{},tile_k=4x4", nr));
      }
    }
  }
}

TEST_CASE("default kernels are right where the operands outgrow the caches", "[slow]") {
  Rig rig;
  rig.device.target.l1_bytes = 4 << 10;
  rig.device.target.l2_bytes = 32 << 10;
  for (const char* shape : {"m=70,n=130,k=1031", "m=1,n=517,k=700", "m=301,n=19,k=333,layout=kn"}) {
    rig.CheckRight(fmt::format("dense:{},epilogue=bias", shape), "");
    rig.CheckRight(fmt::format("packed_dense:{},epilogue=residual", shape), "");
    for (const char* type : {"i8,epilogue=bias+requant", "u8", "f16,epilogue=residual", "i8w"}) {
      rig.CheckRight(fmt::format("dense:{},dtype={}", shape, type), "");
      rig.CheckRight(fmt::format("packed_dense:{},dtype={}", shape, type), "");
    }
  }
}

TEST_CASE("NaN and infinities reach only their own outputs, and pass through the clamps") {
  const std::string isa = GENERATE("sse2", "sse4", "avx2", "avx512", "cortex-a53", "cortex-a15",
                                   "cortex-a9", "cortex-r5f");
  SkipUnlessRuns(isa);
  Rig rig(isa);
  const std::string workload = "dense:m=3,n=2,k=3,epilogue=relu6";
  const Tensors inputs = {{"data", Floats({NAN, 0, 0, 1, 0, INFINITY, 1, 1, 1})},
                          {"weight", Floats({1, 1, 1, 1, 1, -1})}};
  for (const char* config : {"pack=yes,group=1", "pack=yes,group=2", "pack=no"}) {
    const Numbers out = ValuesOf(rig.Run(workload, inputs, config));
    CHECK((std::isnan(out[0]) && std::isnan(out[1])));
    CHECK(Numbers(out.begin() + 2, out.end()) == Numbers{6, 0, 3, 1});
  }
}

}  // namespace
}  // namespace tiletune
