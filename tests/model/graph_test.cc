// Seeing inside: the printer and the verifier.

#include "kernels/map/formula.h"
#include "kernels/map/index.h"
#include "kernels/map/print.h"
#include "kernels/map/verify.h"
#include "tests/support/catch.h"
#include "tests/support/models.h"
#include "tuner/model/graph/print.h"
#include "tuner/model/graph/verify.h"

namespace tiletune::model {
namespace {

Term ReadOf(int tensor, Element element, const Shape& shape, const Terms& at) {
  return {Read{tensor, shape}, element, at};
}

TEST_CASE("a term is printed with each part once") {
  const Term i = PositionOn(0, 6);
  const Term x = ReadOf(1, Element::kF32, {3}, {FloorDivide(i, 2)});
  CHECK(tiletune::Print(Max(x * x, 0)) == "t0 = %1[(i0 // 2)]\nmax((t0 * t0), 0)");
  const Term sum = Reduce(Function::kAdd, {3}, [&](const Terms& r) {
    return Guarded(i + r[0], 7, Cast(ReadOf(2, Element::kU8, {7}, {i + r[0]}), Element::kF32), 1);
  });
  CHECK_THAT(tiletune::Print(sum), Says("reduce(+, r0 < 3: (0 <= t0 < 7 ? float32(%2[t0]) : 1))"));

  Term doubled = x;
  for (int times = 0; times < 60; ++times) doubled = doubled + doubled;
  CHECK(tiletune::Print(doubled).size() < 2000);
}

TEST_CASE("the verifier finds a term that is unsound") {
  const Term i = PositionOn(0, 6);
  const Term real = ReadOf(0, Element::kF32, {6}, {i});
  const Term whole = ReadOf(1, Element::kI32, {6}, {i});
  CHECK_FALSE(FindFlaw(Map{{6}, real + real}));
  for (const Map& map : {Map{{6}, Term(Call{Function::kAdd}, Element::kF32, {real, whole})},
                         Map{{6}, Term(Call{Function::kLess}, Element::kF32, {real, real})},
                         Map{{6}, Term(Call{Function::kExp}, Element::kF32, {real, real})},
                         Map{{6}, ReadOf(0, Element::kF32, {2, 3}, {i})},
                         Map{{6}, ReadOf(0, Element::kF32, {6}, {PositionOn(kMaxRank, 6)})},
                         Map{{7}, real}, Map{{}, real}, Map{{6}, i}}) {
    CHECK(FindFlaw(map));
  }
}

TEST_CASE("the verifier names the pass and the value that it has broken") {
  Graph graph;
  const int x = graph.AddInput(Element::kF32, {6});
  const int y = graph.Add(Map{{6}, -ReadInOrder(graph, x, {6})}, {"minus"});
  const int z = graph.Add(Map{{6}, -ReadInOrder(graph, y, {6})});
  graph.outputs = {{"z", z, {6}}};
  Verify(graph, "none");

  const auto [term, flaw] = GENERATE_COPY(table<Term, std::string>({
      {ReadOf(x, Element::kF32, {7}, {PositionOn(0, 6)}), "reads %0 with another type or size"},
      {Cast(ReadOf(x, Element::kI32, {6}, {PositionOn(0, 6)}), Element::kF32), "another type"},
      {ReadInOrder(graph, z, {6}), "depends on itself"},
  }));
  graph.Redefine(y, Map{{6}, term});
  CHECK_THROWS_WITH(Verify(graph, "ours"),
                    Says("after the pass ours, %1 of 'minus'") && Says(flaw));
}

TEST_CASE("a graph is printed after each pass") {
  std::string text;
  const auto print = [&](std::string_view pass, const Graph& graph) {
    if (pass == "lower" || pass == "give-outputs-steps")
      text += fmt::format("# {}\n{}", pass, Print(graph));
  };
  PlanModel(ParseModel(R"((float[4,8] x, float[8,6] w, float[6] wb) => (float[4,6] y) {
      a = MatMul(x, w)  b = Add(a, wb)  y = HardSwish(b) })"),
            {.after_pass = print});
  CheckGolden("model/passes.txt", text);
}

}  // namespace
}  // namespace tiletune::model
