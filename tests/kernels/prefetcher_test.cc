// A prefetch cannot make a result wrong, so these follow its addresses instead.

#include <map>
#include <set>

#include "common/overloaded.h"
#include "kernels/ops/matmul/cpu_knobs.h"
#include "kernels/ops/matmul/cpu_matmul.h"
#include "tests/support/catch.h"
#include "tests/support/rig.h"

namespace tiletune {
namespace {

constexpr int64_t kFloatsPerLine = 16;

// Runs one item's index arithmetic, and notes the cache lines of one buffer that it touches.
class Tracer {
 public:
  Tracer(const ir::Kernel& kernel, int64_t item, std::string buffer)
      : buffer_(std::move(buffer)), values_{{kernel.item.id, item}, {kernel.slot.id, 0}} {
    Run(kernel.body);
  }

  std::set<int64_t> read;
  std::set<int64_t> prefetched;
  // Read before any prefetch of them.
  std::set<int64_t> missed;

 private:
  void Run(const ir::Block& block) {
    for (const ir::Stmt& stmt : block) {
      std::visit(Overloaded{
                     [&](const ir::Let& let) { values_[let.var.id] = Value(let.value); },
                     [&](const ir::Prefetch& hint) {
                       if (hint.buffer.name == buffer_) prefetched.insert(Line(hint.index));
                     },
                     [&](const ir::For& loop) {
                       int64_t& i = values_[loop.var.id];
                       for (i = Value(loop.begin); i < Value(loop.end); i += loop.step)
                         Run(loop.body);
                     },
                     [&](const ir::If& branch) {
                       if (Value(branch.condition) != 0) Run(branch.body);
                     },
                     [](const auto& /*other*/) {},
                 },
                 stmt.node);
    }
  }

  int64_t Line(const ir::Expr& index) { return Value(index) / kFloatsPerLine; }

  // 0 for a float.
  int64_t Value(const ir::Expr& e) {
    if (const auto* load = std::get_if<ir::Load>(&e.node());
        load != nullptr && load->buffer.name == buffer_) {
      read.insert(Line(load->index));
      if (!prefetched.contains(Line(load->index))) missed.insert(Line(load->index));
    }
    if (e.type().scalar == ir::Scalar::kF32) return 0;
    if (const auto* var = std::get_if<ir::Var>(&e.node())) return values_.at(var->id);
    const auto* apply = std::get_if<ir::Apply>(&e.node());
    if (apply == nullptr) return *AsConstant(e);
    const int64_t x = Value(apply->args[0]);
    if (apply->op == ir::Op::kSelect) return Value(apply->args[x != 0 ? 1 : 2]);
    return ir::Fold(apply->op, x, Value(apply->args[1]));
  }

  std::string buffer_;
  std::map<int, int64_t> values_;
};

TEST_CASE("prefetching covers every block but the first, and nothing that the item does not read") {
  const auto [shape, config, buffer,
              blocks] = GENERATE(table<std::string, std::string, std::string, size_t>({
      {"m=144,n=64,k=32", "tile_m=1x6,tile_n=1x16,tile_k=8x4,prefetch=weight", kPackedWeight, 4},
      {"m=24,n=128,k=64", "tile_m=1x6,tile_n=2x16,tile_k=8x4,prefetch=weight,parts=1x1x2",
       kPackedWeight, 4},
      {"m=24,n=32,k=256", "tile_m=4x6,tile_n=2x16,tile_k=16x4,prefetch=data", "data", 4},
      {"m=48,n=32,k=128", "tile_m=2x6,tile_n=2x16,tile_k=16x4,prefetch=data,parts=1x2x1", "data",
       4},
  }));
  CAPTURE(shape, config);
  const MatmulProblem problem =
      AsMatmul({ParseOne("packed_dense:" + shape), {.isa = FindIsa("avx2"), .threads = 2}});
  const Plan plan = GenerateCpuMatmul(problem, Overlay(ParseConfig(config)));
  const Tracer trace(plan.stages.back().kernel, 0, buffer);
  CHECK(trace.missed.size() == trace.read.size() / blocks);
  CHECK(std::ranges::includes(trace.read, trace.prefetched));
}

}  // namespace
}  // namespace tiletune
