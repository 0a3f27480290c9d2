#include "kernels/ops/serial/suppression.h"

#include "kernels/gen/axis.h"

namespace tiletune {
namespace {

// A list of int32s in memory, to which more are added.
class IndexList {
 public:
  IndexList(Builder& b, Address start)
      : b_(b),
        start_(std::move(start)),
        size_(b.Declare("size", ir::Splat(0, {ir::Scalar::kI32}))) {}

  Expr size() const { return b_.Let("size", Cast(size_.Get(), ir::Scalar::kIndex)); }
  Expr operator[](const Expr& i) const {
    return b_.Let("entry", Cast(LoadVector(start_ + i, 1, 1), ir::Scalar::kIndex));
  }

  // The entries can still be read, until others take their places.
  void Clear() const { b_.Set(size_, ir::Splat(0, size_.type)); }
  void Add(const Expr& index) const {
    b_.Store(start_ + size(), Cast(index, ir::Scalar::kI32), 1);
    b_.Set(size_, size_.Get() + ir::Splat(1, size_.type));
  }

 private:
  Builder& b_;
  const Address start_;
  const ir::Register size_;
};

Expr Overlaps(Builder& b, const Address& box, const Address& other, const Expr& most) {
  const auto of = [&](const Address& start, int value) { return LoadVector(start + value, 1, 1); };
  const auto side = [&](int axis) {
    return b.Let("side",
                 Min(of(box, 2 + axis), of(other, 2 + axis)) - Max(of(box, axis), of(other, axis)));
  };
  const Expr zero = ir::Splat(0.F, 1);
  const Expr height = side(0);
  const Expr width = side(1);
  const Expr shared = b.Let("shared", height * width);
  return (zero < height) & (zero < width) & (most < shared / (of(box, 4) + of(other, 4) - shared));
}

bool Overlaps(const Tensor& boxes, int64_t box, int64_t other, double most) {
  const auto of = [&](int64_t which, int value) {
    return static_cast<float>(boxes.At(which * Suppression::kBoxValues + value));
  };
  const auto side = [&](int axis) {
    return std::min(of(box, 2 + axis), of(other, 2 + axis)) -
           std::max(of(box, axis), of(other, axis));
  };
  const float shared = side(0) * side(1);
  return side(0) > 0 && side(1) > 0 && shared / (of(box, 4) + of(other, 4) - shared) > most;
}

}  // namespace

std::string Suppression::Spelling() const {
  return fmt::format("suppression:images={},classes={},boxes={},room={}", p_.images, p_.classes,
                     p_.boxes, p_.room);
}

std::vector<Operand> Suppression::Inputs() const {
  const Shape each = {p_.images, p_.classes, p_.boxes};
  return {{"boxes", Element::kF32, {p_.images, p_.boxes, kBoxValues}},
          {"scores", Element::kF32, each},
          {"candidates", Element::kBool, each},
          {"limit", Element::kI32},
          {"overlap", Element::kF32}};
}

Workload Suppression::Resized(const Shape& sizes) const {
  return Workload::Make<Suppression>(SuppressionParams{sizes[0], sizes[1], sizes[2], sizes[3]});
}

Tensor Suppression::Reference(const Tensors& inputs) const {
  Tensor out = Tensor::Zeros(Element::kI32, Output().shape);
  int64_t count = 0;
  for (int64_t row = 0; row < p_.images * p_.classes; ++row) {
    Shape order;
    for (int64_t i = row * p_.boxes; i < (row + 1) * p_.boxes; ++i) {
      if (inputs.at("candidates").At(i) != 0) order.push_back(i);
    }
    std::ranges::stable_sort(order, std::greater(),
                             [&](int64_t i) { return inputs.at("scores").At(i); });
    const auto box_of = [&](int64_t i) { return row / p_.classes * p_.boxes + i % p_.boxes; };
    Shape kept;
    for (const int64_t i : order) {
      const auto hides_it = [&](int64_t better) {
        return Overlaps(inputs.at("boxes"), box_of(better), box_of(i), inputs.at("overlap").At(0));
      };
      if (static_cast<double>(kept.size()) < inputs.at("limit").At(0) &&
          std::ranges::none_of(kept, hides_it))
        kept.push_back(i);
    }
    for (const int64_t i : kept) out.Set(++count, static_cast<double>(i));
  }
  out.Set(0, static_cast<double>(count));
  return out;
}

// Each box that is kept takes one pass to find and one to thin out the rest, so nothing is sorted.
Plan Suppression::Generate(const Target& /*target*/, const Sizes& sizes) const {
  using enum ir::Scalar;
  Builder b("suppression");
  const Address all_boxes = b.Bind("boxes");
  const Address all_scores = b.Bind("scores");
  const Address candidates = b.Bind("candidates", kU8);
  const Expr limit = b.Let("limit", Cast(LoadVector(b.Bind("limit", kI32), 1, 1), kIndex));
  const Expr overlap = b.Let("overlap", LoadVector(b.Bind("overlap"), 1, 1));
  const Address out = b.Bind("out", kI32);
  const IndexList kept(b, out + 1);
  const IndexList left(b, b.Bind("left", kI32));
  const Expr count = b.Index(sizes[2]);
  b.For("row", 0, b.Index(sizes[0] * sizes[1]), 1, [&](const Expr& row) {
    const Address boxes = b.Let("boxes", all_boxes + row / b.Index(sizes[1]) * count * kBoxValues);
    const auto score = [&](const Expr& box) {
      return LoadVector(all_scores + row * count + box, 1, 1);
    };
    left.Clear();
    b.For("box", 0, count, 1, [&](const Expr& box) {
      b.If(ir::Splat(0, {kU8}) < LoadVector(candidates + row * count + box, 1, 1),
           [&] { left.Add(box); });
    });
    b.For("turn", 0, Min(limit, left.size()), 1, [&](const Expr& /*turn*/) {
      const Expr size = left.size();
      b.If(0 < size, [&] {
        const ir::Register leader = b.Declare("leader", left[0]);
        b.For("i", 1, size, 1, [&](const Expr& i) {
          b.If(score(leader.Get()) < score(left[i]), [&] { b.Set(leader, left[i]); });
        });
        const Expr best = b.Let("best", leader.Get());
        kept.Add(row * count + best);
        left.Clear();
        b.For("i", 0, size, 1, [&](const Expr& i) {
          const Expr box = left[i];
          const Expr is_hidden =
              Overlaps(b, boxes + best * kBoxValues, boxes + box * kBoxValues, overlap);
          b.If(!(Equal(box, best) | is_hidden), [&] { left.Add(box); });
        });
      });
    });
  });
  b.Store(out, Cast(kept.size(), kI32), 1);
  return {{{"left", 4 * std::max<int64_t>(sizes[2].high(), 1)}}, {{b.Finish()}}};
}

OperationKind SuppressionKind() {
  const auto parse = [](const Keys& keys) {
    return Workload::Make<Suppression>(
        SuppressionParams{ParseCount(keys, "images"), ParseCount(keys, "classes"),
                          ParseCount(keys, "boxes"), ParseCount(keys, "room")});
  };
  return {.name = "suppression", .parse = parse, .is_tunable = false};
}

}  // namespace tiletune
