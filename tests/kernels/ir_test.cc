#include "kernels/gen/axis.h"
#include "kernels/ir/print.h"
#include "kernels/llvm/compile.h"
#include "kernels/llvm/link.h"
#include "tests/support/catch.h"
#include "tests/support/llvm_text.h"
#include "tests/support/rig.h"

namespace tiletune {
namespace {

using ir::Expr;

TEST_CASE("the matmul prints the expected loops") {
  const Problem problem{ParseOne("dense:m=4,n=5,k=9,layout=kn,epilogue=bias"),
                        {.isa = FindIsa("sse4")}};
  const std::string loops = ValueOrThrow(ListProgram(
      problem, ParseConfig("tile_m=1x2,tile_n=1x4,tile_k=4x1,pack=no"), Listing::kLoops));
  CheckGolden("kernels/matmul_loops.txt", loops);
}

TEST_CASE("the builder folds indices, and drops loops and branches that it can decide") {
  ir::Builder b("f");
  const ir::Address out = b.Bind("out");
  b.For("never", 3, 3, 1, [&](const Expr& i) { b.Store(out + i, ir::Splat(0, 4), 4); });
  b.For("once", 2, 5, 8, [&](const Expr& i) {
    b.If(i < 3, [&] { b.Store(out + (b.item() + 1) * 4 + i, ir::Splat(1, 4), 3); });
  });
  CHECK(Print(b.Finish()) == "kernel f(out):\n  out[item * 4 + 6 : 3 of 4] = 1\n");
}

TEST_CASE("a generator's mistakes stop at a check") {
  CHECK_THROWS_WITH(ir::Splat(0, 4) + ir::Splat(0, 8), Says("differ in type"));
  ir::Builder b("f");
  const ir::Address out = b.Bind("out");
  Expr leaked = 0;
  b.For("i", 0, 4, 1, [&](const Expr& i) { leaked = i; });
  b.Store(out + leaked, ir::Splat(0, 1), 1);
  CHECK_THROWS_WITH(b.Finish(), Says("'i' is used out of its scope"));
}

TEST_CASE("an image that would import a function does not link") {
  const std::string object =
      CompileLlvmText("declare void @fmaf()\ndefine void @f() {\ncall void @fmaf()\nret void\n}",
                      FindIsa("neon").Triple());
  CHECK_THROWS_WITH(LinkImage(object), Says("undefined symbol: fmaf"));
}

TEST_CASE("balanced tiles cover their axis and differ by at most one") {
  for (int64_t extent = 1; extent <= 60; ++extent) {
    for (int64_t size = 1; size <= 16; ++size) {
      const Axis axis = Axis::Balanced(extent, size);
      CAPTURE(extent, size);
      CHECK(axis.count * axis.size + axis.edge_count * axis.edge_size == extent);
      CHECK((axis.count > 0 && axis.size <= size));
      CHECK((axis.edge_count == 0 || axis.edge_size == axis.size - 1));
    }
  }
}

}  // namespace
}  // namespace tiletune
