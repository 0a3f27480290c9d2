// What the default kernels' inner loops are made of. No ARM core is needed to read them.

#include <regex>

#include "common/text.h"
#include "tests/support/catch.h"
#include "tests/support/rig.h"

namespace tiletune {
namespace {

std::string Assembly(const std::string& isa, const std::string& workload,
                     const std::string& arch = "") {
  const std::string text = ValueOrThrow(
      ListProgram({ParseOne(workload), {.isa = FindIsa(isa, arch)}}, {}, Listing::kAssembly));
  return text.substr(text.find("\nmatmul:"));
}

int64_t Matches(const std::string& text, const std::string& pattern) {
  const std::regex regex(pattern);
  return std::distance(std::sregex_iterator(text.begin(), text.end(), regex), {});
}

// The blocks that multiply and end by jumping to their own label.
std::vector<std::string> InnerLoops(const std::string& assembly) {
  std::vector<std::string> loops;
  std::string label = "none";
  std::string block;
  for (const std::string& line : Split(assembly, '\n')) {
    block += line + "\n";
    if (line.ends_with("\t" + label) &&
        Matches(block, "fmla|vfma|vmla|smlal|sdot|smmla|pdpbusd|pmaddwd") > 0)
      loops.push_back(block);
    if (!line.starts_with(".LBB")) continue;
    label = line.substr(0, line.find(':'));
    block.clear();
  }
  return loops;
}

const std::vector<std::string> kShapes = {"m=128,n=768,k=768", "m=97,n=131,k=257",
                                          "m=49,n=1280,k=320", "m=784,n=192,k=32",
                                          "m=4,n=3072,k=1024", "m=1,n=1000,k=1280"};

TEST_CASE("NEON loops multiply by lanes of vector-loaded data, and load weights in pairs") {
  const std::string shape = GENERATE(from_range(kShapes));
  const std::vector<std::string> loops = InnerLoops(Assembly("neon", "packed_dense:" + shape));
  REQUIRE_FALSE(loops.empty());
  const std::string& main_loop = *std::ranges::max_element(loops, {}, &std::string::size);
  CAPTURE(shape, main_loop);
  CHECK(Matches(main_loop, R"(fmla.*\.s\[[0-3]\])") == Matches(main_loop, "fmla"));
  CHECK(Matches(main_loop, R"(ldp\tq)") > 0);
  CHECK(Matches(main_loop, R"(ld1r|dup|ldr\t[sd]|mov\tv)") == 0);
}

TEST_CASE("no inner loop spills") {
  const std::string isa = GENERATE("neon", "avx2", "avx512");
  for (const std::string& shape : kShapes) {
    for (const std::string operation : {"packed_dense:", "dense:"}) {
      const std::vector<std::string> loops = InnerLoops(Assembly(isa, operation + shape));
      CHECK_FALSE(loops.empty());
      for (const std::string& loop : loops) {
        CAPTURE(isa, operation, shape, loop);
        CHECK(Matches(loop, R"(\[sp|\(%rsp\))") == 0);
      }
    }
  }
}

TEST_CASE("ARMv7 loops keep their sums in registers, and fuse only where the core can") {
  const auto [isa, multiply] = GENERATE(table<std::string, std::string>(
      {{"neon", R"(vmla\.f32\tq)"}, {"neonfma", R"(vfma\.f32\tq)"}}));
  for (const std::string& shape : kShapes) {
    const std::string assembly = Assembly(isa, "packed_dense:" + shape, "armv7");
    const std::vector<std::string> loops = InnerLoops(assembly);
    REQUIRE_FALSE(loops.empty());
    CHECK((Matches(assembly, "vfma") > 0) == (isa == "neonfma"));
    for (const std::string& loop : loops) {
      CAPTURE(isa, shape, loop);
      CHECK(Matches(loop, multiply) == Matches(loop, "vmla|vfma|vmul"));
      CHECK(Matches(loop, "vstm|vldm|vstr") == 0);
    }
  }
}

TEST_CASE("a narrow type's inner loop has the device's best instruction, and does not spill",
          "[slow]") {
  const auto [isa, dtypes, multiply] = GENERATE(table<std::string, std::string, std::string>({
      {"avx512+vnni", "u8/i8", R"(\tvpdpbusd\t.*zmm)"},
      {"avx2+vnni", "u8/i8", R"(\{vex\}\tvpdpbusd\t.*ymm)"},
      {"avx512", "u8/i8", R"(vpmaddwd\t.*zmm)"},
      {"avx2", "u8/i8", R"(vpmaddwd\t.*ymm)"},
      {"avx2+f16c", "f16/f16w", R"(vcvtph2ps\t.*\(.*ymm)"},
      {"avx512", "i8w", R"(vpmovsxbd\t.*\(.*zmm)"},
      {"neon", "u8/i8", R"(smlal2\t.*\.h\[)"},
      {"neon+dotprod", "u8/i8", R"(sdot\t.*\.4b\[)"},
      {"neon+i8mm", "u8/i8", "smmla"},
      {"neon+fp16", "f16/f16w", "fcvtl"},
      {"neon+fp16", "f16,acc=f16", R"(fmla\t.*\.8h, .*\.h\[)"},
  }));
  for (const std::string& dtype : Split(dtypes, '/')) {
    for (const std::string& shape : kShapes) {
      const std::string assembly =
          Assembly(isa, fmt::format("packed_dense:{},dtype={}", shape, dtype));
      const std::vector<std::string> loops = InnerLoops(assembly);
      REQUIRE_FALSE(loops.empty());
      const std::string& loop = *std::ranges::max_element(loops, {}, &std::string::size);
      CAPTURE(isa, dtype, shape, loop);
      // One row has none to be paired with.
      CHECK(Matches(loop, multiply == "smmla" && shape.starts_with("m=1,") ? "sdot" : multiply) >
            0);
      CHECK(Matches(loop, R"([qd]\d+, \[sp|mm\d+, -?\d*\(%rsp\))") == 0);
      CHECK(Matches(assembly, "pmaddubsw") == 0);
      if (dtype != "f16,acc=f16") CHECK(Matches(assembly, R"(fmla\t.*\.8h)") == 0);
    }
  }
}

TEST_CASE("ARMv7 multiplies bytes with widening, by lane") {
  const std::vector<std::string> loops =
      InnerLoops(Assembly("neonfma", "packed_dense:m=128,n=768,k=768,dtype=u8"));
  REQUIRE_FALSE(loops.empty());
  for (const std::string& loop : loops) {
    CAPTURE(loop);
    CHECK(Matches(loop, R"(vmlal\.s16\t.*\[)") >= 16);
    CHECK(Matches(loop, "vstm|vldm|vstr|vdup") == 0);
  }
}

TEST_CASE("a shape beyond 32 bits is refused for ARMv7, and not wrapped round") {
  const auto complaint = [](const std::string& workload, const std::string& config) {
    const Target target{.isa = FindIsa("neonfma"), .threads = 4};
    const OrFailure<Program> built =
        BuildProgram({ParseOne(workload), target}, ParseConfig(config));
    return std::holds_alternative<Failure>(built) ? std::get<Failure>(built).detail : "";
  };
  CHECK_THAT(complaint("dense:m=40000,n=40000,k=8,batch=2", ""), Says("too large for a 32-bit"));
  CHECK_THAT(complaint("dense:m=1,n=8,k=600000000", ""), Says("too large for a 32-bit"));
  CHECK_THAT(complaint("dense:m=9000000,n=1,k=1", "tile_m=1,parts=1x512x1"), Says("31 bits"));
}

TEST_CASE("a NEON tail is whole vectors in the loop, and two plain stores after it") {
  const std::string assembly = Assembly("neon", "packed_dense:m=4,n=7,k=64");
  CAPTURE(assembly);
  const std::vector<std::string> loops = InnerLoops(assembly);
  REQUIRE(loops.size() == 1);
  CHECK(Matches(loops[0], R"(ld1\t|ld[rp]\t[sd])") == 0);
  // A masked access would be a branch and a store for each lane.
  CHECK(Matches(assembly, R"(\t(b\.|tbn?z|cbn?z))") == 1);
  CHECK(Matches(assembly, R"(\t(st1|stu?r\ts))") <= 4);
}

}  // namespace
}  // namespace tiletune
