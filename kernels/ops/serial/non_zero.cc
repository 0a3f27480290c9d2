#include "kernels/ops/serial/non_zero.h"

namespace tiletune {

Tensor NonZero::Reference(const Tensors& inputs) const {
  Tensor out = Tensor::Zeros(Element::kI32, Output().shape);
  int64_t count = 0;
  for (int64_t i = 0; i < length_; ++i) {
    if (inputs.at("data").At(i) != 0) out.Set(++count, static_cast<double>(i));
  }
  out.Set(0, static_cast<double>(count));
  return out;
}

// Every place is written, and is kept only if its bool holds, which spares a branch.
Plan NonZero::Generate(const Target& /*target*/, const Sizes& sizes) const {
  using enum ir::Scalar;
  Builder b("non_zero");
  const Address data = b.Bind("data", kU8);
  const Address out = b.Bind("out", kI32);
  const ir::Register count = b.Declare("count", ir::Splat(0, {kI32}));
  b.For("i", 0, b.Index(sizes[0]), 1, [&](const Expr& i) {
    b.Store(out + Cast(count.Get(), kIndex) + 1, Cast(i, kI32), 1);
    b.Set(count, count.Get() + Cast(!Equal(LoadVector(data + i, 1, 1), ir::Splat(0, {kU8})), kI32));
  });
  b.Store(out, count.Get(), 1);
  return {.stages = {{b.Finish()}}};
}

OperationKind NonZeroKind() {
  const auto parse = [](const Keys& keys) {
    return Workload::Make<NonZero>(ParseCount(keys, "length"));
  };
  return {.name = "non_zero", .parse = parse, .is_tunable = false};
}

}  // namespace tiletune
