#include "kernels/gen/probes.h"

#include <algorithm>

#include "kernels/gen/micro_kernels.h"
#include "kernels/gen/outer_product.h"

namespace tiletune {
namespace {

using ir::Address;
using ir::Builder;
using ir::Expr;

constexpr int64_t kFloatBytes = sizeof(float);
// Several keep more fetches in flight than one does.
constexpr int64_t kStreams = 4;

// How a probe fills a device.
struct Spread {
  int lanes;
  // Threads in an item, and items that run at once with scratch memory of their own.
  int64_t threads;
  int64_t slots;

  int64_t bytes() const { return lanes * threads * slots * kFloatBytes; }
};

Spread SpreadOver(const Target& target) {
  return target.gpu ? Spread{4, 64, 1} : Spread{target.isa.lanes, 1, target.threads};
}

// Many, so that no fast core waits long for a slow one.
int64_t Items(const Target& target) {
  if (!target.gpu) return target.threads == 1 ? 1 : int64_t{16} * target.threads;
  if (target.gpu->kind == GpuKind::kSoftware) return 32;
  return target.gpu->kind == GpuKind::kDiscrete ? 8192 : 512;
}

ProbePlan Multiply(const Target& target, const DType& dtype) {
  const Spread spread = SpreadOver(target);
  const MicroKernel m = MicroKernelFor(dtype, target.isa);
  const int lanes = m.lanes;
  // On a CPU, every register but the two operands' holds a sum.
  const int64_t count = target.gpu ? 8 : (m.registers - 2) / m.registers_per_sum;
  const int64_t turns = target.gpu ? 512 : 8192;
  Builder b("multiply", spread.threads);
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
  const MultiplyAdd multiply_add = m.can_pair_rows ? ir::MatrixDot : MultiplyAddFor(m.sum);
  // Where the product may be an instruction of its own, it would be hoisted unless it used the sum.
  const bool is_whole = !target.gpu && (IsReal(m.sum) ? target.isa.has_fma : target.isa.has_dot);
  b.For("turn", 0, turns, 1, [&](const Expr& /*turn*/) {
    for (const ir::Register& sum : sums) {
      const Expr data = as_operand(is_whole ? x : sum.Get(), m.data);
      b.Set(sum,
            multiply_add(data, as_operand(is_whole ? y : x, m.weight), is_whole ? sum.Get() : y));
    }
  });
  for (int64_t i = 0; i < count; ++i) b.Store(values + i * lanes, sums[i].Get(), lanes);
  const int64_t products = int64_t{m.values()} * (m.can_pair_rows ? 2 : 1);
  return {{.temporaries = {{"values", (count + 2) * m.registers_per_sum * spread.bytes()}},
           .stages = {{b.Finish(), Items(target), spread.slots}}},
          static_cast<double>(2 * turns * count * products * spread.threads * Items(target))};
}

// A GPU cannot flush a buffer, so it gets one that outgrows its caches.
int64_t MemoryBytes(const Target& target) {
  if (!target.gpu) return 8 << 20;
  return target.gpu->kind == GpuKind::kDiscrete ? 120 << 20 : 16 << 20;
}

// From memory, each item reads its share once. From the cache, each thread sweeps its own again
// and again.
ProbePlan Read(const Target& target, bool is_cached) {
  const Spread spread = SpreadOver(target);
  const int64_t items = target.gpu ? MemoryBytes(target) >> 16 : Items(target);
  const int64_t sweeps = is_cached ? 8 : 1;
  const int64_t step = spread.lanes * spread.threads;
  const int64_t item_bytes = is_cached ? target.l2_bytes / 2 : MemoryBytes(target) / items;
  const int64_t stream = std::max<int64_t>(item_bytes / kFloatBytes / kStreams / step, 1) * step;
  const std::string name = is_cached || target.gpu ? "values" : kColdBuffer;

  Builder b("read", spread.threads);
  const Address first = b.Bind(name) + (is_cached ? b.slot() : b.item()) * (kStreams * stream) +
                        (target.gpu ? b.slot() * spread.lanes : 0);
  const Address total = b.Bind("total") + b.slot() * spread.lanes;
  std::vector<ir::Register> sums;
  for (int64_t i = 0; i < kStreams; ++i)
    sums.push_back(b.Declare("sum" + std::to_string(i), ir::Splat(0, spread.lanes)));
  b.For("sweep", 0, sweeps, 1, [&](const Expr& /*sweep*/) {
    b.For("turn", 0, stream / step, 1, [&](const Expr& turn) {
      for (int64_t i = 0; i < kStreams; ++i) {
        const Address from = first + turn * step + i * stream;
        b.Set(sums[i], sums[i].Get() + LoadVector(from, spread.lanes, spread.lanes));
      }
    });
  });
  b.Store(total, sums[0].Get() + sums[1].Get() + sums[2].Get() + sums[3].Get(), spread.lanes);
  return {
      {.temporaries = {{name, (is_cached ? spread.slots : items) * kStreams * stream * kFloatBytes},
                       {"total", spread.bytes()}},
       .stages = {{b.Finish(), items, spread.slots}}},
      static_cast<double>(items * sweeps * kStreams * stream * kFloatBytes)};
}

}  // namespace

ProbePlan GenerateProbe(Probe probe, const Target& target, const DType& dtype) {
  return probe == Probe::kMultiply ? Multiply(target, dtype)
                                   : Read(target, probe == Probe::kReadCache);
}

}  // namespace tiletune
