#include "kernels/gen/peak_probe.h"

#include "kernels/ir/builder.h"

namespace tiletune {
namespace {

constexpr int64_t kTurns = 8192;

// Every register but the two operands' holds a sum.
int64_t Sums(const Isa& isa) { return isa.registers - 2; }

// Many, so that no fast core waits long for a slow one.
int64_t Items(const Target& target) {
  return target.threads == 1 ? 1 : int64_t{16} * target.threads;
}

}  // namespace

Plan GeneratePeakProbe(const Target& target) {
  const Isa& isa = target.isa;
  const int64_t floats = int64_t{isa.registers} * isa.lanes;
  ir::Builder b("peak");
  // The values come from memory and go back to it, so that the compiler can drop none of the work.
  const ir::Address values = b.Bind("values") + b.slot() * floats;
  const auto load = [&](int64_t i) {
    return LoadVector(values + i * isa.lanes, isa.lanes, isa.lanes);
  };
  const ir::Expr x = b.Let("x", load(Sums(isa)));
  const ir::Expr y = b.Let("y", load(Sums(isa) + 1));
  std::vector<ir::Register> sums;
  for (int64_t i = 0; i < Sums(isa); ++i)
    sums.push_back(b.Declare("sum" + std::to_string(i), load(i)));
  // Where the product is an instruction of its own, it would be hoisted unless it used the sum.
  b.For("turn", 0, kTurns, 1, [&](const ir::Expr& /*turn*/) {
    for (const ir::Register& sum : sums) {
      b.Set(sum, isa.has_fma ? Fma(x, y, sum.Get()) : Fma(sum.Get(), x, y));
    }
  });
  for (int64_t i = 0; i < Sums(isa); ++i) b.Store(values + i * isa.lanes, sums[i].Get(), isa.lanes);
  return {.temporaries = {{"values", floats * target.threads}},
          .stages = {{b.Finish(), Items(target), target.threads}}};
}

double PeakProbeFlops(const Target& target) {
  return static_cast<double>(2 * kTurns * Sums(target.isa) * target.isa.lanes * Items(target));
}

}  // namespace tiletune
