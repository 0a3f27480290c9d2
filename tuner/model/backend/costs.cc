#include "tuner/model/backend/costs.h"

#include <algorithm>
#include <set>

#include "common/arithmetic.h"
#include "kernels/gen/map_axes.h"
#include "kernels/gen/term_writer.h"
#include "kernels/ops/attention/attention.h"
#include "kernels/ops/matmul/matmul.h"

namespace tiletune::model {
namespace {

// An operation of a map against one at the peak, which is half of a multiply-add and has no load.
constexpr double kOperationEffort = 4;

// How many values it takes throughout the map.
Size CountValues(const Term& part) {
  Size count = 1;
  for (const Term& inner : Subterms(part)) {
    if (inner.As<Position>() == nullptr) continue;
    if (Roughly(count) * Roughly(ExtentOf(inner)) > kMaxModelElements) return kMaxModelElements;
    count *= ExtentOf(inner);
  }
  return count;
}

}  // namespace

double FlopsOf(const Map& map) {
  if (map.unroll.empty()) return CountOperations(map);
  Shape blocks;
  for (size_t axis = 0; axis < map.shape.size(); ++axis)
    blocks.push_back(CeilDiv(static_cast<int64_t>(Roughly(map.shape[axis])), map.unroll[axis]));
  std::set<Digest> calls;
  for (int64_t i = 0; i < ElementCount(map.unroll); ++i) {
    Terms at = IndicesOf(map.unroll, i);
    for (size_t axis = 0; const Term& block : PositionsIn(blocks)) {
      at[axis] = at[axis] + block * map.unroll[axis];
      ++axis;
    }
    for (const Term& part : Subterms(ElementAt(map, at))) {
      if (part.As<Call>() != nullptr || part.As<Read>() != nullptr) calls.insert(part.digest());
    }
  }
  return static_cast<double>(std::ssize(calls) * ElementCount(blocks));
}

Size WorkOf(const Map& map) {
  Size most = ElementCount(map.shape);
  for (const Term& part : Subterms(map.term)) {
    if (part.As<Reduction>() != nullptr && Roughly(CountValues(part)) > Roughly(most))
      most = CountValues(part);
  }
  return most;
}

Size TrafficOf(const Map& map) {
  std::map<int, Size> bytes_read;
  for (const Term& part : Subterms(map.term)) {
    const auto* read = part.As<Read>();
    if (read == nullptr) continue;
    const int size = TraitsOf(part.element()).bytes;
    Size& bytes = bytes_read[read->tensor];
    bytes = std::ranges::min(bytes + size * CountValues(part), size * ElementCount(read->shape), {},
                             Roughly);
  }
  Size total = ElementCount(map.shape) * TraitsOf(map.term.element()).bytes;
  for (const auto& [tensor, bytes] : bytes_read) total += bytes;
  return total;
}

// Of a cache, only the part that is filled is read.
Size TrafficOf(const Graph& graph, const Value& step) {
  const KernelCall& call = *step.As<KernelCall>();
  std::map<std::string, Size> bytes;
  for (const auto& [name, operand] : call.operands) bytes[name] = graph[operand].bytes();
  const int bits = call.workload->dtype().weight.bits;
  if (call.workload.As<Matmul>() != nullptr && !call.open_sizes.empty()) {
    const MatmulSizes s = MatmulSizes::Of(call.open_sizes);
    bytes[kWeight] = s.batch * s.n * s.k * bits / 8;
  }
  if (const auto* attention = call.workload.As<Attention>();
      attention != nullptr && !call.open_sizes.empty()) {
    const AttentionParams& w = attention->params();
    const AttentionSizes s = AttentionSizes::Of(call.open_sizes);
    bytes["key"] = s.batch * s.kv * (w.kv_heads * w.d * TraitsOf(w.dtype.weight.element).bytes);
    bytes["value"] = bytes["key"] / w.d * w.dv;
  }
  Size total = step.bytes();
  for (const auto& [name, own] : bytes) total += own;
  return total;
}

// A read that is not a vector's takes as long for each lane.
double EffortOf(const Map& map, const Target& target, int64_t threads) {
  const double operations = FlopsOf(map);
  if (target.gpu) return kOperationEffort * operations;
  const Map simple = Simplify(map);
  const Walk walk = WalkAlong(simple.term, static_cast<int>(simple.shape.size()) - 1);
  const double gathers = SuitsLanes(simple) ? walk.scattered * Roughly(ElementCount(map.shape)) : 0;
  return kOperationEffort * (operations + gathers * target.isa.lanes) * target.threads /
         static_cast<double>(threads);
}

}  // namespace tiletune::model
