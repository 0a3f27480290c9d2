#include "kernels/ops/serial/scatter.h"

#include <fmt/format.h>

#include "kernels/gen/axis.h"
#include "kernels/gen/functions.h"

namespace tiletune {
namespace {

Workload ParseScatter(const Keys& keys) {
  ScatterParams params{ParseElement(keys.at("type")), ParseCount(keys, "rows"),
                       ParseCount(keys, "updates"), ParseCount(keys, "width")};
  for (const Function function : {Function::kAdd, Function::kMul, Function::kMin, Function::kMax}) {
    if (keys.at("combine") == Name(function)) params.combine = function;
  }
  return Workload::Make<Scatter>(params);
}

}  // namespace

std::string Scatter::Spelling() const {
  return fmt::format("scatter:rows={},updates={},width={},type={},combine={}", p_.rows, p_.updates,
                     p_.width, TraitsOf(p_.element).name, p_.combine ? Name(*p_.combine) : "none");
}

std::vector<Operand> Scatter::Inputs() const {
  return {{"data", p_.element, {p_.rows, p_.width}},
          {"places", Element::kI32, {p_.updates}},
          {"updates", p_.element, {p_.updates, p_.width}}};
}

Tensor Scatter::Reference(const Tensors& inputs) const {
  const Tensor& data = inputs.at("data");
  const Tensor& places = inputs.at("places");
  const Tensor& updates = inputs.at("updates");
  Tensor out = Tensor::Zeros(p_.element, Output().shape);
  for (int64_t i = 0; i < p_.rows * p_.width; ++i) WriteNumber(out, i, ReadNumber(data, i));
  for (int64_t i = 0; i < p_.updates * p_.width; ++i) {
    const int64_t to = ReadNumber(places, i / p_.width).whole * p_.width + i % p_.width;
    Number value = ReadNumber(updates, i);
    if (p_.combine)
      value = Compute({*p_.combine, p_.element, p_.element}, ReadNumber(out, to), value, {});
    WriteNumber(out, to, value);
  }
  return out;
}

Workload Scatter::Resized(const Shape& sizes) const {
  return Workload::Make<Scatter>(
      ScatterParams{p_.element, sizes[0], sizes[1], sizes[2], p_.combine});
}

Plan Scatter::Generate(const Target& target, const Sizes& sizes) const {
  const Size& width = sizes[2];
  Builder b("scatter");
  const ir::Scalar type = ir::ScalarOf(p_.element);
  const Address data = b.Bind("data", type);
  const Address places = b.Bind("places", ir::Scalar::kI32);
  const Address updates = b.Bind("updates", type);
  const Address out = b.Bind("out", type);
  const int lanes = target.isa.lanes;

  const Size size = sizes[0] * width;
  ForDepth(b, {0, b.Index(size)}, size, lanes, [&](const Expr& i, int live) {
    b.Store(out + i, LoadVector(data + i, lanes, live), live);
  });
  b.For("update", 0, b.Index(sizes[1]), 1, [&](const Expr& update) {
    const Expr place = Cast(LoadVector(places + update, 1, 1), ir::Scalar::kIndex);
    const Address to = b.Let("to", out + place * b.Index(width));
    ForDepth(b, {0, b.Index(width)}, width, width == 1 ? 1 : lanes, [&](const Expr& i, int live) {
      const auto load = [&](const Address& row) {
        return b.Let("value", LoadVector(row + i, width == 1 ? 1 : lanes, live));
      };
      Expr value = load(updates + update * b.Index(width));
      if (p_.combine)
        value = WriteCall(b, {*p_.combine, p_.element, p_.element}, {{load(to), value}});
      b.Store(to + i, value, live);
    });
  });
  return {.stages = {{b.Finish(), Min(size, 1)}}};
}

OperationKind ScatterKind() {
  return {.name = "scatter", .parse = ParseScatter, .is_tunable = false};
}

}  // namespace tiletune
