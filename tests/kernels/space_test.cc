#include "kernels/ops/matmul/cpu_knobs.h"
#include "kernels/ops/matmul/cpu_schedule.h"
#include "tests/support/catch.h"
#include "tests/support/errors.h"
#include "tests/support/rig.h"

namespace tiletune {
namespace {

Problem On(const std::string& isa, const std::string& workload, int threads = 1) {
  return {ParseOne(workload), {.isa = FindIsa(isa), .threads = threads}};
}

CpuSchedule Completed(const Problem& problem, const std::string& config) {
  return Overlay(ValueOrThrow(CompleteConfig(problem, ParseConfig(config))));
}

std::vector<std::string> Values(const std::string& rule, int64_t extent) {
  const std::vector<Value> fit = {Factors{1, 4}, Factors{9, 4}, Factors{2, 6}};
  std::vector<std::string> values;
  for (const Value& v : SplitValues(ParseSplitRule("tile:" + rule), extent, 2, fit))
    values.push_back(Spell(v));
  return values;
}

TEST_CASE("splits have the sizes that AutoTVM's have") {
  using Sizes = std::vector<size_t>;
  const auto [extent, outputs, expected] = GENERATE(table<int, int, Sizes>({
      {224, 3, {63, 36, 84, 39, 24, 48}},
      {512, 2, {10, 10, 10, 5, 5, 5}},
      {768, 3, {135, 55, 173, 55, 25, 64}},
      {97, 2, {2, 7, 8, 1, 5, 5}},
  }));
  Sizes sizes;
  for (const char* cap : {"", ",max=16"}) {
    for (const char* policy : {"factors", "power2", "verbose"}) {
      sizes.push_back(
          Values(fmt::format("outputs={},policy={}{}", outputs, policy, cap), extent).size());
    }
  }
  CHECK(sizes == expected);
}

TEST_CASE("candidates, fit values and tails") {
  using List = std::vector<std::string>;
  CHECK(Values("policy=candidate,values=4x8/2x16/4x8", 10) == List{"4x8", "2x16"});
  CHECK(Values("values=3/5/64", 10) == List{"3", "5", "64"});
  CHECK(Values("values=3/5/64,tails=no", 10) == List{"5"});
  CHECK(Values("outputs=2", 24) == List{"4", "6"});
  CHECK(Values("max=4", 24) == List{"1x4", "4x4"});
  CHECK(Values("policy=power2,outputs=2,tails=no", 24) == List{"1", "2", "4", "8"});
  CHECK(Values("policy=factors,tails=yes", 6).size() == Values("policy=factors", 6).size() + 1);
}

TEST_CASE("a bad split is refused with the fix") {
  const auto [rule, advice] = GENERATE(table<std::string, std::string>({
      {"outputs=4", "outputs=3 or fewer"},
      {"outputs=1", "2 or more"},
      {"policy=best", "policy=fit|factors"},
      {"policy=candidate", "go together"},
      {"outputs=2,values=2x2", "1 factor"},
      {"values=2x2x2", "2 factors"},
      {"values=0", "factors from 1 up"},
      {"values=7,tails=no", "no value"},
  }));
  CHECK_THAT(Complaint([&text = rule] { Values(text, 24); }), Says(advice));
}

TEST_CASE("a census accounts for every point") {
  const Space space = SearchSpace(On("avx2", "dense:m=13,n=40,k=50"));
  const Census census = TakeCensus(space);
  CHECK(census.size > 0);
  CHECK_FALSE(census.is_estimate);
  CHECK(std::accumulate(census.removed.begin(), census.removed.end(), census.size) ==
        space.Product());
}

TEST_CASE("every shape has a default, which is in its space and meets every constraint") {
  const std::string isa = GENERATE("sse4", "avx2", "avx512", "neon");
  std::mt19937 random(1);
  const auto extent = [&] { return 1 + random() % (2U << random() % 14); };
  for (int i = 0; i < 60; ++i) {
    const std::string workload =
        fmt::format("{}:m={},n={},k={},layout={}", i % 2 == 0 ? "dense" : "packed_dense", extent(),
                    extent(), extent(), i % 3 == 0 ? "kn" : "nk");
    CAPTURE(isa, workload);
    const Problem problem = On(isa, workload, 1 + i % 5 / 2);
    const Space space = SearchSpace(problem);
    CHECK(Spell(space.At(space.seeds[0])) == Spell(ValueOrThrow(CompleteConfig(problem, {}))));
  }
}

TEST_CASE("the default's blocks follow the size of the cache") {
  Problem problem = On("neon", "packed_dense:m=512,n=4096,k=4096");
  for (const int64_t l2_bytes : {128 << 10, 2 << 20}) {
    problem.target.l2_bytes = l2_bytes;
    const Tiling t = MakeTiling(AsMatmul(problem), Completed(problem, ""));
    const int64_t block_bytes = t.column_block * t.panel.width() * t.kc * 4;
    CHECK(block_bytes <= l2_bytes / 2);
    CHECK(block_bytes > l2_bytes / 16);
  }
}

TEST_CASE("a partial config keeps what it gives") {
  const Problem problem = On("avx2", "dense:m=100,n=100,k=1000");
  const CpuSchedule s = Completed(problem, "tile_m=3,tile_n=7x5");
  CHECK(s.m.tile == 3);
  CHECK(s.n.block == 7);
  CHECK(s.n.tile == 5);
  // Only a small tile leaves room for so long a turn.
  CHECK(Completed(problem, "tile_k=512").k.tile == 512);
}

TEST_CASE("a config that cannot be built is rejected by its constraint's name") {
  const auto [config, name] = GENERATE(table<std::string, std::string>({
      {"tile_m=64,tile_n=256", "'registers'"},
      {"tile_m=2147483647,tile_n=2147483647,tile_k=2147483647x2147483647", "'registers'"},
      {"tile_m=6,tile_n=16,tile_k=4096,pack=yes", "'code_size'"},
      {"group=3", "'group'"},
      {"parts=2147483647x2147483647x2147483647", "'parts'"},
  }));
  const auto result =
      CompleteConfig(On("avx2", "dense:m=999,n=999,k=9999", 2), ParseConfig(config));
  REQUIRE(std::holds_alternative<Failure>(result));
  CHECK(std::get<Failure>(result).fault == Fault::kRejected);
  CHECK_THAT(std::get<Failure>(result).detail, Says(name));
}

TEST_CASE("pins set aside the constraints that only guide a search") {
  const Problem problem = On("avx2", "dense:m=100,n=100,k=100");
  const Space space =
      SearchSpace(problem, {.pins = ParseConfig("tile_m=3,tile_n=5,tile_k=3,pack=no")});
  CHECK_THAT(Spell(space.At(space.seeds[0])), Says("tile_m=3,tile_n=5,tile_k=3,pack=no"));
}

}  // namespace
}  // namespace tiletune
