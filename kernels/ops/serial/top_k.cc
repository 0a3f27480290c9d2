#include "kernels/ops/serial/top_k.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/gen/axis.h"
#include "kernels/map/number.h"

namespace tiletune {
namespace {

using ir::Scalar;

// Fewer are not worth waking a thread for.
constexpr int64_t kMinValuesOfAnItem = 20000;

// Of places in a row. The root is the place that comes last, and so the next to go.
class Heap {
 public:
  Heap(Builder& b, const TopKParams& params, Address values, Address nodes)
      : b_(b), p_(params), values_(std::move(values)), nodes_(std::move(nodes)) {}

  Expr At(const Expr& node) const {
    return b_.Let("place", Cast(LoadVector(nodes_ + node, 1, 1), Scalar::kIndex));
  }
  void Set(const Expr& node, const Expr& place) const {
    b_.Store(nodes_ + node, Cast(place, Scalar::kI32), 1);
  }

  Expr Precedes(const Expr& place, const Expr& other) const {
    const Expr x = b_.Let("x", LoadVector(values_ + (p_.takes_largest ? other : place), 1, 1));
    const Expr y = b_.Let("y", LoadVector(values_ + (p_.takes_largest ? place : other), 1, 1));
    const auto is_less = [](const Expr& a, const Expr& c) {
      return (a < c) | (Equal(a, a) & !Equal(c, c));
    };
    return b_.Let("precedes", is_less(x, y) | ((!is_less(y, x)) & (place < other)));
  }

  // Moves a node's place down among the first `size` nodes, until no child comes after it.
  void SiftDown(const Expr& from, const Expr& size) const {
    const ir::Register current = b_.Declare("current", Cast(from, Scalar::kI32));
    const auto levels = static_cast<int>(std::bit_width(static_cast<uint64_t>(p_.k)));
    b_.For("level", 0, levels, 1, [&](const Expr& /*level*/) {
      const Expr node = b_.Let("node", Cast(current.Get(), Scalar::kIndex));
      b_.If(node < size / 2, [&] {
        const Expr left = b_.Let("left", node * 2 + 1);
        const Expr right = b_.Let("right", Min(left + 1, size - 1));
        const Expr child = b_.Let("child", Select(Precedes(At(left), At(right)), right, left));
        const Expr is_misplaced = Precedes(At(node), At(child));
        b_.If(is_misplaced, [&] { Swap(node, child); });
        b_.Set(current, Cast(Select(is_misplaced, child, size), Scalar::kI32));
      });
    });
  }

  void Swap(const Expr& node, const Expr& other) const {
    const Expr place = At(node);
    Set(node, At(other));
    Set(other, place);
  }

 private:
  Builder& b_;
  const TopKParams& p_;
  const Address values_;
  const Address nodes_;
};

Workload ParseTopK(const Keys& keys) {
  return Workload::Make<TopK>(TopKParams{ParseElement(keys.at("type")), ParseCount(keys, "rows"),
                                         ParseCount(keys, "length"), ParseCount(keys, "k"),
                                         keys.at("take") == "largest"});
}

}  // namespace

std::string TopK::Spelling() const {
  return fmt::format("top_k:rows={},length={},k={},type={},take={}", p_.rows, p_.length, p_.k,
                     TraitsOf(p_.element).name, p_.takes_largest ? "largest" : "smallest");
}

double TopK::Flops() const {
  return static_cast<double>(p_.rows * p_.length) * std::log2(2 * p_.k + 1);
}

Tensor TopK::Reference(const Tensors& inputs) const {
  const Tensor& data = inputs.at("data");
  const auto is_less = [&](int64_t i, int64_t j) {
    const Number x = ReadNumber(data, i);
    const Number y = ReadNumber(data, j);
    return Compute({Function::kLess, p_.element, Element::kBool}, x, y, {}).whole != 0 ||
           (std::isnan(y.real) && !std::isnan(x.real));
  };
  Tensor out = Tensor::Zeros(Element::kI32, Output().shape);
  std::vector<int64_t> order(p_.length);
  for (int64_t row = 0; row < p_.rows; ++row) {
    std::iota(order.begin(), order.end(), row * p_.length);
    std::ranges::stable_sort(order, [&](int64_t i, int64_t j) {
      return p_.takes_largest ? is_less(j, i) : is_less(i, j);
    });
    for (int64_t i = 0; i < p_.k; ++i) WriteNumber(out, row * p_.k + i, {order[i] % p_.length});
  }
  return out;
}

Workload TopK::Resized(const Shape& sizes) const {
  return Workload::Make<TopK>(
      TopKParams{p_.element, sizes[0], sizes[1], sizes[2], p_.takes_largest});
}

// A heapsort that keeps only k values.
Plan TopK::Generate(const Target& target, const Sizes& sizes) const {
  Builder b("top_k");
  const Address data = b.Bind("data", ir::ScalarOf(p_.element));
  const Address out = b.Bind("out", Scalar::kI32);
  const TopKParams most{p_.element, sizes[0].high(), sizes[1].high(), sizes[2].high(),
                        p_.takes_largest};
  const Expr length = b.Index(sizes[1]);
  const Expr k = b.Index(sizes[2]);
  const int64_t items = std::clamp<int64_t>(p_.rows * p_.length / kMinValuesOfAnItem, 1,
                                            std::clamp<int64_t>(p_.rows, 1, target.threads));
  const Range rows = Share(b, "rows", b.Index(sizes[0]), b.item(), items);
  b.For("row", rows.begin, rows.end, 1, [&](const Expr& row) {
    const Heap heap(b, most, b.Let("values", data + row * length), b.Let("nodes", out + row * k));
    b.For("i", 0, k, 1, [&](const Expr& i) {
      const Expr node = b.Let("node", k - 1 - i);
      heap.Set(node, node);
      heap.SiftDown(node, k);
    });
    b.For("place", k, length, 1, [&](const Expr& place) {
      b.If(heap.Precedes(place, heap.At(0)), [&] {
        heap.Set(0, place);
        heap.SiftDown(0, k);
      });
    });
    b.For("i", 1, k, 1, [&](const Expr& i) {
      const Expr size = b.Let("size", k - i);
      heap.Swap(0, size);
      heap.SiftDown(0, size);
    });
  });
  return {.stages = {{b.Finish(), items * Min(sizes[0] * sizes[2], 1), items}}};
}

OperationKind TopKKind() { return {.name = "top_k", .parse = ParseTopK, .is_tunable = false}; }

}  // namespace tiletune
