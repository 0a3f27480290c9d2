#include "kernels/gen/probes.h"

#include <algorithm>

#include "kernels/gen/micro_kernels.h"
#include "kernels/gen/outer_product.h"

namespace tiletune {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);
// Several keep more fetches in flight than one does.
constexpr int64_t kStreams = 4;

// Of one vector for each thread of each slot.
int64_t VectorBytes(const ProbeLayout& l) { return l.lanes * l.threads * l.slots * kFloatBytes; }

ProbePlan Multiply(const ProbeLayout& layout, const Isa& isa, const DType& dtype) {
  const MicroKernel m = MicroKernelFor(dtype, isa);
  const int lanes = m.lanes;
  // Every register but the two operands' holds a sum.
  const int64_t count = (layout.registers - 2) / m.registers_per_sum;
  Builder b("multiply", layout.threads);
  // The values come from memory and go back to it, so that the compiler can drop none of the work.
  const Address values = b.Bind("values", m.sum) + b.slot() * ((count + 2) * lanes);
  const auto load = [&](int64_t i) { return LoadVector(values + i * lanes, lanes, lanes); };
  const auto as_operand = [&](const Expr& sums, ir::Scalar type) {
    return m.depth == 1 ? Cast(sums, type) : Bitcast(sums, type);
  };
  const Expr x = b.Let("x", load(count));
  const Expr y = b.Let("y", load(count + 1));
  std::vector<ir::Register> sums;
  for (int64_t i = 0; i < count; ++i) sums.push_back(b.Declare("sum" + std::to_string(i), load(i)));
  const MultiplyAdd multiply_add = m.can_pair_rows() ? m.multiply_add_row_pair : m.multiply_add;
  // Where the product may be an instruction of its own, it would be hoisted unless it used the sum.
  const bool is_whole = m.is_fused() && (IsReal(m.sum) ? isa.has_fma : m.depth == 4);
  b.For("turn", 0, layout.turns, 1, [&](const Expr& /*turn*/) {
    for (const ir::Register& sum : sums) {
      const Expr data = as_operand(is_whole ? x : sum.Get(), m.data);
      b.Set(sum,
            multiply_add(data, as_operand(is_whole ? y : x, m.weight), is_whole ? sum.Get() : y));
    }
  });
  for (int64_t i = 0; i < count; ++i) b.Store(values + i * lanes, sums[i].Get(), lanes);
  const int64_t products = int64_t{m.values()} * (m.can_pair_rows() ? 2 : 1);
  return {{.temporaries = {{"values", (count + 2) * m.registers_per_sum * VectorBytes(layout)}},
           .stages = {{b.Finish(), layout.items, layout.slots}}},
          static_cast<double>(2 * layout.turns * count * products * layout.threads * layout.items)};
}

// From memory, each item reads its share once. From the cache, each thread sweeps its own again
// and again.
ProbePlan ReadProbe(const ProbeLayout& layout, bool is_cached) {
  const int64_t items = is_cached ? layout.items : layout.memory_items;
  const int64_t sweeps = is_cached ? 8 : 1;
  const int64_t step = layout.lanes * layout.threads;
  const int64_t item_bytes = is_cached ? layout.cache_bytes / 2 : layout.memory_bytes / items;
  const int64_t stream = std::max<int64_t>(item_bytes / kFloatBytes / kStreams / step, 1) * step;
  const std::string name = is_cached || layout.cache_bytes == 0 ? "values" : kColdBuffer;

  Builder b("read", layout.threads);
  const Address first = b.Bind(name) + (is_cached ? b.slot() : b.item()) * (kStreams * stream) +
                        (layout.threads > 1 ? b.slot() * layout.lanes : 0);
  const Address total = b.Bind("total") + b.slot() * layout.lanes;
  std::vector<ir::Register> sums;
  for (int64_t i = 0; i < kStreams; ++i)
    sums.push_back(b.Declare("sum" + std::to_string(i), ir::Splat(0, layout.lanes)));
  b.For("sweep", 0, sweeps, 1, [&](const Expr& /*sweep*/) {
    b.For("turn", 0, stream / step, 1, [&](const Expr& turn) {
      for (int64_t i = 0; i < kStreams; ++i) {
        const Address from = first + turn * step + i * stream;
        b.Set(sums[i], sums[i].Get() + LoadVector(from, layout.lanes, layout.lanes));
      }
    });
  });
  b.Store(total, sums[0].Get() + sums[1].Get() + sums[2].Get() + sums[3].Get(), layout.lanes);
  return {
      {.temporaries = {{name, (is_cached ? layout.slots : items) * kStreams * stream * kFloatBytes},
                       {"total", VectorBytes(layout)}},
       .stages = {{b.Finish(), items, layout.slots}}},
      static_cast<double>(items * sweeps * kStreams * stream * kFloatBytes)};
}

}  // namespace

ProbePlan GenerateProbe(Probe probe, const ProbeLayout& layout, const Isa& isa,
                        const DType& dtype) {
  return probe == Probe::kMultiply ? Multiply(layout, isa, dtype)
                                   : ReadProbe(layout, probe == Probe::kReadCache);
}

}  // namespace tiletune
