// The .toml files of users' own kernels, and the expressions in them.

#include "common/error.h"
#include "common/files.h"
#include "common/npy.h"
#include "kernels/ops/custom/custom.h"
#include "kernels/program/build.h"
#include "kernels/space/expression.h"
#include "tests/fuzz/targets.h"
#include "tuner/api/custom/kernel_file.h"

namespace tiletune::fuzz {
namespace {

// Every array has four zeros, and every other file has the input, so that its includes are read.
void ReadKernel(const std::string& text) {
  const api::KernelFolder folder{
      .has = [](const std::filesystem::path& path) { return path.extension() == ".h"; },
      .read =
          [&](const std::filesystem::path& path, int64_t /*most_bytes*/) {
            return path.extension() == ".npy" ? FormatNpy(Tensor::Zeros(Element::kF32, {4})) : text;
          },
      .most_array_bytes = 4 << 20};
  const Workload kernel = api::ParseKernelFile(text, "k.toml", folder);
  MustSucceed([&] {
    Require(Spell(ParseSpelling(Spell(kernel))) == Spell(kernel), "a spelling means another");
    const bool is_shader = DecodeDefinition(kernel->Attachment()).is_shader();
    const Problem problem{ParseSpelling(Spell(kernel), kernel->Attachment()),
                          is_shader ? Target{.isa = FindIsa(kVulkanIsa), .gpu = GpuLimits()}
                                    : Target{.isa = FindIsa("avx2")}};
    ValueOrThrow(GeneratePlan(problem, ValueOrThrow(CompleteConfig(problem, {}))));
  });
}

Seeds KernelSeeds() {
  Seeds seeds = {R"(source = "k.c"
#include "sub/../k.h"
include = ["sub"]
flags = ["-O2"]
timeout = 0.5
alignment = 4
inputs = { x = "x.npy", n = { shape = [2, 3], dtype = "uint8", range = [1, 9] } }
outputs = { x = { atol = 1e-3 }, y = { file = "y.npy", shape = [4], dtype = "float16" } }
knobs = { T = ["float", 0.5, true], s = { split = 12, outputs = 3, values = ["2x3"] } }
)"};
  for (const auto& path : ListFolder(TEST_SOURCES "/../docs/examples/kernels")) {
    if (path.extension() == ".toml") seeds.push_back(ReadFile(path));
  }
  return seeds;
}

void ReadExpression(const std::string& text) {
  const std::vector<MacroValue> values = {int64_t{7}, INT64_MIN, 0.5, "word"};
  Expression(text, std::vector<std::string>{"A", "B", "C", "D"}).Integer([&](size_t index) {
    return values.at(index);
  });
}

Seeds ExpressionSeeds() {
  return {"1 <= A * (B % 3) / C < 1e-3 and not D == 'word' || !A", "ceil_div(B, -1) // 2 >> 1",
          "A & 1 | 2 != 3 ? min(A, B, C) : max(1 << 62, 2) - 1"};
}

}  // namespace

std::vector<FuzzTarget> KernelTargets() {
  return {{"kernel", ReadKernel, KernelSeeds}, {"expression", ReadExpression, ExpressionSeeds}};
}

}  // namespace tiletune::fuzz
