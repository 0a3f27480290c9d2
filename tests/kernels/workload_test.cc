#include "kernels/ops/registry.h"

#include <cmath>

#include "kernels/ops/matmul/matmul.h"
#include "kernels/ops/sums/reference_epilogue.h"
#include "tests/support/catch.h"
#include "tests/support/errors.h"
#include "tests/support/tensors.h"

namespace tiletune {
namespace {

std::string Canonical(std::string_view text) { return Spell(ParseWorkloads(text).at(0)); }

TEST_CASE("case, spaces, order and defaults do not change a workload") {
  CHECK(Canonical(" Dense : K = 3, N=2,\tm=1, BATCH=1, layout=NK, dtype=F32,") ==
        "dense:m=1,n=2,k=3");
  CHECK(
      Canonical("packed_dense:epilogue=Bias + mul:1.50 + div:1e+3,layout=kn,batch=4,k=3,n=2,m=1") ==
      "packed_dense:m=1,n=2,k=3,batch=4,layout=kn,epilogue=bias+mul:1.5+div:1000");
}

TEST_CASE("a type is spelled before the epilogue, and its usual sums are left out") {
  CHECK(Canonical("dense:acc=F16,epilogue=bias,dtype=F16,m=1,n=2,k=3") ==
        "dense:m=1,n=2,k=3,dtype=f16,acc=f16,epilogue=bias");
  CHECK(Canonical("dense:m=1,n=2,k=3,dtype=f16,acc=f32") == "dense:m=1,n=2,k=3,dtype=f16");
  CHECK(Canonical("dense:m=1,n=2,k=65793,dtype=u8,acc=i32") == "dense:m=1,n=2,k=65793,dtype=u8");
}

TEST_CASE("a conv is spelled with as few sizes as say it all") {
  CHECK(Canonical("conv:kernel=3,n=4,c=3,w=9,h=8,stride=2x2,dilation=1,pad=1x1x1x1,images=1") ==
        "conv:h=8,w=9,c=3,n=4,kernel=3x3,stride=2,pad=1");
  const Workload uneven = ParseWorkloads("conv:h=8,w=9,c=3,n=4,kernel=1x2,pad=0x1x2x3,images=2")[0];
  CHECK(ParseWorkloads(Spell(uneven))[0] == uneven);
  CHECK(uneven->Output().shape == Shape{2, 10, 12, 4});
}

TEST_CASE("math=strict is spelled only where it changes the code") {
  CHECK(Canonical("dense:m=1,n=1,k=1,math=strict,epilogue=div:3").ends_with("div:3,math=strict"));
  CHECK(Canonical("dense:m=1,n=1,k=1,math=strict,epilogue=div:4").ends_with("div:4"));
}

TEST_CASE("a constant's spelling reads back as the same float") {
  const std::string constant = GENERATE("0.1", "-3", "1e-12", "1e12", "16777217", "0.333333333");
  const Workload workload =
      ParseWorkloads("dense:m=1,n=1,k=1,epilogue=mul:" + constant + "+relu")[0];
  CHECK(ParseWorkloads(Spell(workload))[0] == workload);
}

TEST_CASE("lists stand for every combination") {
  std::vector<std::string> spellings;
  for (const Workload& w : ParseWorkloads("dense:m=1/2,n=3,k=4/5")) spellings.push_back(Spell(w));
  CHECK(spellings == std::vector<std::string>{"dense:m=1,n=3,k=4", "dense:m=1,n=3,k=5",
                                              "dense:m=2,n=3,k=4", "dense:m=2,n=3,k=5"});
}

TEST_CASE("a bad workload is refused with the fix") {
  const auto [text, advice] = GENERATE(table<std::string, std::string>({
      {"sparse:m=1,n=1,k=1", "use dense, packed_dense, conv"},
      {"conv:m=1,n=1,k=1", "unknown key 'm' for conv"},
      {"conv:h=8,w=8,c=1,n=1", "lacks kernel"},
      {"conv:h=2,w=8,c=1,n=1,kernel=3", "pad it, or use a smaller one"},
      {"conv:h=8,w=8,c=1,n=1,kernel=3,pad=1x1x1", "TOPxLEFTxBOTTOMxRIGHT"},
      {"dense:m=1,n=1,k=1,math=fast", "use math=strict"},
      {"dense", "give m, n and k"},
      {"dense:m=1,n=1", "lacks k"},
      {"dense:m=1,n=1,k=1,q=2", "unknown key 'q'"},
      {"dense:m=0,n=1,k=1", "from 1 to"},
      {"dense:m=-4,n=1,k=1", "from 1 to"},
      {"dense:m=16 64,n=1,k=1", "list sizes as 16/64"},
      {"dense:m=1.5,n=1,k=1", "whole number"},
      {"dense:m=18446744073709551617,n=1,k=1", "from 1 to"},
      {"dense:m=2147483647,n=2147483647,k=1,batch=2147483647", "smaller shape"},
      {"dense:m=1,m=2,n=1,k=1", "given twice"},
      {"dense:1,1,1", "write key=value"},
      {"dense:m=1,n=1,k=1,layout=mk", "nk or kn"},
      {"dense:m=1,n=1,k=1,dtype=f64", "use f32"},
      {"dense:m=1,n=1,k=65794,dtype=u8", "could overflow"},
      {"dense:m=1,n=1,k=65794,dtype=i8", "at most 65793"},
      {"dense:m=1,n=1,k=1,acc=f16", "use dtype=f16,acc=f16"},
      {"dense:m=1,n=1,k=1,dtype=f16w,acc=f16", "use dtype=f16,acc=f16"},
      {"dense:m=1,n=1,k=1,dtype=u8,acc=f32", "leave acc out"},
      {"dense:m=1,n=1,k=1,dtype=i8w,epilogue=requant", "use dtype=i8 or u8"},
      {"dense:m=1,n=1,k=1,dtype=u8,epilogue=requant+relu", "must be the last"},
      {"dense:m=1,n=1,k=1,dtype=u8,epilogue=gelu", "needs real numbers"},
      {"dense:m=1,n=1,k=1,dtype=f16,epilogue=mul:64+mul:64", "1/1024 to 1024"},
      {"dense:m=1,n=1,k=1,epilogue=swish", "use bias"},
      {"dense:m=1,n=1,k=1,epilogue=bias+bias", "twice"},
      {"dense:m=1,n=1,k=1,epilogue=div:0", "such as div:"},
      {"conv:h=2,w=9,c=1,n=1,kernel=3", "spans 3 does not fit in 2"},
      {"conv:h=9,w=9,c=1,n=1,kernel=3x3x3", "HEIGHTxWIDTH"},
      {"conv:h=9,w=9,c=1,n=1", "lacks kernel"},
      {"dense:m=1,n=1,k=1,epilogue=mul", "such as mul:"},
      {"dense:m=1,n=1,k=1,epilogue=relu:6", "just relu"},
      {"dense:m=1,n=1,k=1,epilogue=mul:1e9+mul:1e9", "multiply to"},
  }));
  CHECK_THAT(Complaint([&spelling = text] { ParseWorkloads(spelling); }), Says(advice));
}

TEST_CASE("the reference agrees with sums done by hand") {
  const auto sums = [&](std::string_view text) {
    return ParseWorkloads(text)[0].As<SumOfProducts>()->Sums(
        {{"data", Floats({1, 2, 3, 4})}, {"weight", Floats({5, 6, 7, 8})}});
  };
  CHECK(sums("dense:m=2,n=2,k=2") == std::vector<double>{17, 23, 39, 53});
  CHECK(sums("dense:m=2,n=2,k=2,layout=kn") == std::vector<double>{19, 22, 43, 50});
  CHECK(sums("dense:m=1,n=1,k=2,batch=2") == std::vector<double>{17, 53});
}

TEST_CASE("an epilogue adds a tolerance only where it rounds") {
  const Tensors operands = {{"bias", Floats({1, -9})}, {"residual", Floats({0.5, 0.25, 0, 8})}};
  const auto apply = [&](const std::string& epilogue) {
    const auto sum_at = [](size_t i) { return Bounded{static_cast<double>(i + 1), 0}; };
    return ReferenceOutput(
        *ParseWorkloads("dense:m=2,n=2,k=1,epilogue=" + epilogue)[0].As<Matmul>(), sum_at,
        operands);
  };
  const Expected exact = apply("bias+mul:2+relu6+residual");
  CHECK(ValuesOf(exact.values) == Numbers{4.5, 0.25, 6, 8});
  CHECK(exact.tolerances.empty());
  const Expected thirds = apply("div:3,math=strict");
  CHECK(thirds.tolerances[0] == Approx(2 * kRoundoff / 3));
  CHECK(thirds.tolerances[2] == 0);
  CHECK(apply("div:3").tolerances[2] > 0);
}

}  // namespace
}  // namespace tiletune
