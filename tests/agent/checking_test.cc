// Kernels that are subtly wrong, which the checks must catch.

#include "tests/support/catch.h"
#include "tests/support/rig.h"

namespace tiletune {
namespace {

BenchResult Try(Rig& rig, const std::string& workload, const Flaws& flaws) {
  const Program program =
      rig.Handmade(workload, [&](ir::Builder& b) { PlainMatmul(b, ParseOne(workload), flaws); });
  return TestBench(rig.agent, rig.TaskFor(workload)).Duel(program, nullptr);
}

std::string WhatIsWrong(const BenchResult& result) {
  REQUIRE(result.failure);
  CHECK(result.failure->fault == Fault::kWrongResult);
  CHECK(result.times.empty());
  return result.failure->detail;
}

TEST_CASE("a kernel that omits its last K step is wrong, and its first bad element is named") {
  Rig rig;
  const std::string workload = "dense:m=5,n=7,k=768";
  CHECK_FALSE(Try(rig, workload, {}).failure);
  CHECK_THAT(WhatIsWrong(Try(rig, workload, {.k_short = 1})),
             Says("out[0,0] is") && Says("35 of 35"));
  CHECK_THAT(WhatIsWrong(Try(rig, workload, {.k_short = 1, .only_at = 23})),
             Says("out[3,2] is") && Says("1 of 35"));
}

TEST_CASE("one missing term is caught behind every epilogue, at every output") {
  const std::string epilogue =
      GENERATE("bias", "residual", "relu", "relu6", "mul:0.001", "div:3", "gelu", "silu", "sigmoid",
               "tanh", "mul:50+bias+tanh", "mul:1000+bias+relu6", "div:1e6+bias+residual+relu");
  const std::string workload = "dense:m=2,n=3,k=3000,epilogue=" + epilogue;
  CAPTURE(epilogue);
  Rig rig;
  CHECK_FALSE(Try(rig, workload, {}).failure);
  for (int64_t output = 0; output < 6; ++output) {
    CHECK_THAT(WhatIsWrong(Try(rig, workload, {.k_begin = 1, .only_at = output})), Says("1 of 6"));
  }
}

TEST_CASE("one missing term is caught for every type, at every output and at both ends of K",
          "[slow]") {
  const std::string type = GENERATE(
      "u8", "i8", "u8,epilogue=bias+relu", "u8,epilogue=requant", "i8,epilogue=bias+requant",
      "i8,epilogue=residual+relu+requant", "i8w", "i8w,epilogue=bias+gelu", "f16w",
      "f16w,epilogue=sigmoid", "f16", "f16,epilogue=bias+relu6", "f16,epilogue=mul:1000",
      "f16,epilogue=div:1000+residual", "f16,epilogue=sigmoid", "f16,epilogue=tanh",
      "f16,epilogue=silu", "f16,acc=f16", "f16,acc=f16,epilogue=bias+gelu",
      "f16,epilogue=mul:1000+bias+tanh", "f16,acc=f16,epilogue=mul:32+tanh");
  const int k = GENERATE(3, 3001, 40000);
  const std::string workload = fmt::format("dense:m=2,n=2,k={},dtype={}", k, type);
  CAPTURE(workload);
  Rig rig;
  TestBench bench(rig.agent, rig.TaskFor(workload));
  const auto check = [&](const Flaws& flaws) {
    return bench.Check(
        rig.Handmade(workload, [&](ir::Builder& b) { PlainMatmul(b, ParseOne(workload), flaws); }));
  };
  CHECK(check({}).failure.value_or(Failure()).detail == "");
  for (int64_t output = 0; output < 4; ++output) {
    CHECK_THAT(WhatIsWrong(check({.k_begin = 1, .only_at = output})), Says("1 of 4"));
    CHECK_THAT(WhatIsWrong(check({.k_short = 1, .only_at = output})), Says("1 of 4"));
  }
}

TEST_CASE("a kernel that trades accuracy for speed is caught, unless the workload asks for that") {
  Rig rig;
  const std::string shape = "dense:m=8,n=8,k=768,dtype=";
  CHECK_THAT(WhatIsWrong(Try(rig, shape + "u8", {.saturates = true})), Says("extreme bytes"));
  CHECK_THAT(WhatIsWrong(Try(rig, shape + "u8,epilogue=requant", {.saturates = true})),
             Says("extreme bytes"));
  CHECK_THAT(WhatIsWrong(Try(rig, shape + "f16w", {.half_precision_inputs = true})),
             Says("random reals"));
  CHECK_THAT(WhatIsWrong(Try(rig, shape + "f16", {.half_precision_sums = true})),
             Says("random reals"));
  CHECK_THAT(
      WhatIsWrong(Try(rig, shape + "f16,epilogue=mul:1000+tanh", {.half_precision_sums = true})),
      Says("random reals"));
  CHECK_FALSE(Try(rig, shape + "f16,acc=f16", {.half_precision_sums = true}).failure);
}

TEST_CASE("a missing or misplaced epilogue step is caught") {
  const auto [wanted, applied] =
      GENERATE(table<std::string, std::string>({{"relu6", "relu"},
                                                {"gelu", "relu"},
                                                {"gelu", "silu"},
                                                {"bias+relu", "relu+bias"},
                                                {"bias+residual", "bias"},
                                                {"div:3", "mul:0.3333"}}));
  Rig rig;
  CHECK_THAT(WhatIsWrong(Try(rig, "dense:m=8,n=8,k=64,epilogue=" + wanted,
                             {.epilogue = Epilogue{ParseSteps(applied)}})),
             Says("expected"));
}

TEST_CASE("a missing term is caught where K is too long for one exact sum") {
  Rig rig;
  const std::string workload = "dense:m=1,n=1,k=9000000";
  CHECK_FALSE(Try(rig, workload, {}).failure);
  CHECK_THAT(WhatIsWrong(Try(rig, workload, {.k_begin = 1})), Says("integers"));
  CHECK_THAT(WhatIsWrong(Try(rig, workload, {.k_short = 1})), Says("integers"));
}

TEST_CASE("a kernel whose inputs were rounded to half precision is caught") {
  const int k = GENERATE(16, 768, 16384);
  Rig rig;
  CHECK_THAT(
      WhatIsWrong(Try(rig, fmt::format("dense:m=8,n=8,k={}", k), {.half_precision_inputs = true})),
      Says("random reals"));
}

TEST_CASE("an empty kernel after a right one is wrong") {
  Rig rig;
  const std::string workload = "dense:m=8,n=8,k=8";
  TestBench bench(rig.agent, rig.TaskFor(workload));
  const Program right = rig.Build(workload);
  REQUIRE_FALSE(bench.Duel(right, nullptr).failure);
  const Program empty = rig.Handmade(workload, [](ir::Builder& /*builder*/) {});
  CHECK_THAT(WhatIsWrong(bench.Duel(empty, &right)), Says("out[0,0] is unwritten"));
}

TEST_CASE("an empty kernel is wrong for bytes too, where poison is an ordinary value") {
  Rig rig;
  for (int k = 1; k <= 8; ++k) {
    for (const char* type : {"u8", "i8"}) {
      const std::string workload =
          fmt::format("dense:m=1,n=1,k={},dtype={},epilogue=requant", k, type);
      const Program empty = rig.Handmade(workload, [](ir::Builder& /*builder*/) {});
      CHECK_THAT(WhatIsWrong(TestBench(rig.agent, rig.TaskFor(workload)).Duel(empty, nullptr)),
                 Says("unwritten"));
    }
  }
}

TEST_CASE("a kernel that skips its work once its scratch memory is warm gets no time") {
  Rig rig;
  const std::string workload = "dense:m=4,n=4,k=4";
  ir::Builder b("lazy");
  const ir::Address flag = b.Bind("flag");
  const ir::Register fresh = b.Declare("fresh", 1);
  b.If(LoadVector(flag, 1, 1) < ir::Splat(1, 1), [&] { b.Set(fresh, 0); });
  b.If(0 < fresh.Get(), [&] { PlainMatmul(b, ParseOne(workload)); });
  b.Store(flag, ir::Splat(0, 1), 1);
  const Program program = CompilePlan(rig.ProblemFor(workload), {{{"flag", 64}}, {{b.Finish()}}});
  TestBench bench(rig.agent, rig.TaskFor(workload));
  CHECK_FALSE(bench.Check(program).failure);
  CHECK_THAT(WhatIsWrong(bench.Duel(program, nullptr)), Says("unwritten"));
}

TEST_CASE("a kernel that is right only on its first call gets no time") {
  Rig rig;
  const std::string workload = "dense:m=1,n=1,k=1";
  // The poison is a NaN, so this multiplies on fresh memory and adds thereafter.
  const Program program = rig.FromLlvm(workload, R"(
      %pointers = load [3 x ptr], ptr %bindings
      %data = extractvalue [3 x ptr] %pointers, 0
      %weight = extractvalue [3 x ptr] %pointers, 1
      %out = extractvalue [3 x ptr] %pointers, 2
      %a = load float, ptr %data
      %b = load float, ptr %weight
      %old = load float, ptr %out
      %product = fmul float %a, %b
      %sum = fadd float %old, %product
      %fresh = fcmp uno float %old, %old
      %new = select i1 %fresh, float %product, float %sum
      store float %new, ptr %out
      ret i32 0)");
  TestBench bench(rig.agent, rig.TaskFor(workload));
  CHECK_FALSE(bench.Check(program).failure);
  CHECK_THAT(WhatIsWrong(bench.Duel(program, nullptr)), Says("random reals"));
}

}  // namespace
}  // namespace tiletune
