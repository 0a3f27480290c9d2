// An operation that the product has never heard of, and all that it takes to add one.
#include "common/files.h"
#include "kernels/gen/operands.h"
#include "kernels/ir/builder.h"
#include "kernels/ops/registry.h"
#include "tests/support/catch.h"
#include "tests/support/library.h"
#include "tuner/api/best.h"
#include "tuner/api/export.h"
#include "tuner/api/report.h"
#include "tuner/api/tune.h"

namespace tiletune::api {
namespace {

// out[i] = x[i] * x[i] + y[i]. Its one knob is the width of a vector, and a width of 2 is wrong.
class SquareAdd final : public Operation {
 public:
  explicit SquareAdd(int64_t size) : size_(size) {}

  std::string Spelling() const override { return fmt::format("square_add:size={}", size_); }
  std::vector<Operand> Inputs() const override { return {Vector("x"), Vector("y")}; }
  Operand Output() const override { return Vector("out"); }
  double Flops() const override { return 2.0 * static_cast<double>(size_); }

  Tensor Reference(const Tensors& inputs) const override {
    Tensor out = Tensor::Zeros(Element::kF32, {size_});
    for (int64_t i = 0; i < size_; ++i)
      out.Set(i, inputs.at("x").At(i) * inputs.at("x").At(i) + inputs.at("y").At(i));
    return out;
  }

  std::vector<float> Tolerances(const Tensors& /*inputs*/, Accuracy /*accuracy*/) const override {
    std::vector<float> tolerances(size_, 1e-5F);
    return tolerances;
  }

  Generator OnCpu(const Target& /*target*/, bool /*has_cold_weights*/) const override {
    const Knob lanes{"lanes", {"elements in a vector"}, {Factors{1}, Factors{2}, Factors{4}}};
    const auto generate = [size = size_](const Config& config) {
      const auto width = static_cast<int>(std::get<Factors>(config[0].value)[0]);
      ir::Builder b("square_add");
      const ir::Address x = b.Bind("x");
      const ir::Address y = b.Bind("y");
      const ir::Address out = b.Bind("out");
      b.For("i", 0, size, width, [&](const ir::Expr& i) {
        const ir::Expr square = LoadVector(x + i, width, width) * LoadVector(x + i, width, width);
        b.Store(out + i, width == 2 ? square : square + LoadVector(y + i, width, width), width);
      });
      return Plan{.stages = {{.kernel = b.Finish()}}};
    };
    const auto suggest = [](const Config& given, size_t /*count*/, const IsAllowed& /*allows*/) {
      return std::vector<Config>{given.empty() ? ParseConfig("lanes=1") : given};
    };
    return {.space = {.knobs = {lanes}, .suggest = suggest}, .generate = generate};
  }

 private:
  Operand Vector(const char* name) const { return {name, Element::kF32, {size_}}; }

  const int64_t size_;
};

[[maybe_unused]] const bool kIsRegistered = [] {
  RegisterOperation({.name = "square_add",
                     .required_keys = {"size"},
                     .example = "square_add:size=64",
                     .parse = [](const Keys& keys) {
                       return Workload::Make<SquareAdd>(ParseExtent(keys, "size"));
                     }});
  return true;
}();

constexpr const char* kApplication = R"(
#include <stdio.h>
#include "out/toy.h"
int main(void) {
  float x[256], y[256], out[256];
  for (int i = 0; i < 256; ++i) x[i] = i, y[i] = 1;
  const int status = toy(x, y, out, NULL, NULL);
  printf("%d %g %g", status, out[3], out[255]);
})";

TEST_CASE("an operation from one file is tuned, logged, reported and exported") {
  const Sandbox sandbox;
  const std::string workload = "square_add:size=256";
  Listener listener;
  Context context = listener.context();
  context.compiler = "tiletune-tests";

  const TuneResult tuned = Tune(For<TuneOptions>({workload}), context);
  CHECK(tuned.failures == Words{});
  CHECK(Sql("SELECT config || ' ' || outcome AS x FROM trials ORDER BY config") ==
        Words{"lanes=1 ok", "lanes=2 wrong_result", "lanes=4 ok"});

  const BestResult best = Best(For<BestOptions>({workload}), context);
  CHECK(std::get<Record>(best.rows.at(0)).config == tuned.rows.at(0).search.best->config);
  CHECK(WriteReport({}, context).trials == 3);
  CHECK_THAT(ReadFile("report.html"), Says(workload));

  auto options = For<ExportOptions>({workload});
  options.name = "toy";
  options.folder = "out";
  options.require_tuned = true;
  Export(options, context);
  WriteFile("main.c", kApplication);
  Succeed({"cc", "-Wall", "-Werror", "main.c", "out/libtoy.a", "-pthread", "-o", "main"});
  CHECK(Succeed({"./main"}) == "0 10 65026");
}

}  // namespace
}  // namespace tiletune::api
