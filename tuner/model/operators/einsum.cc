// Einstein's sums, as a matmul for each operand after the first.
#include <algorithm>

#include "common/text.h"
#include "tuner/model/operators/products.h"

namespace tiletune::model {
namespace {

// A letter for each axis. Those that an ellipsis stands for have the codes from 1 on, counted from
// its last axis.
using Labels = std::string;

struct Labelled {
  Array values;
  Labels labels;
};

bool Has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

// Each once.
Labels Filter(const Labels& labels, const std::function<bool(char)>& is_kept) {
  Labels kept;
  for (const char label : labels) {
    if (is_kept(label) && !Has(kept, label)) kept += label;
  }
  return kept;
}

Labels ParseLabels(std::string text, int64_t hidden_axes) {
  const size_t dots = text.find("...");
  if (dots != std::string::npos) text.erase(dots, 3);
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  Expect(std::ranges::all_of(text, is_letter), "its equation has more than letters and ellipses");
  for (char code = 1; dots != std::string::npos && code <= hidden_axes; ++code)
    text.insert(dots, 1, code);
  return text;
}

class Contraction {
 public:
  explicit Contraction(Op& op) : op_(op) {
    std::string equation = op.Find<std::string>("equation").value_or("");
    std::erase(equation, ' ');
    const size_t arrow = equation.find("->");
    const std::vector<std::string> terms = Split(equation.substr(0, arrow), ',');
    Expect(terms.size() == op.input_count(), "its equation has {} operands, and not {}",
           terms.size(), op.input_count());
    for (const std::string& term : terms) AddOperand(term, op[operands_.size()]);
    const auto hidden_axes =
        std::ranges::count_if(extents_, [](const auto& axis) { return axis.first < 'A'; });
    result_ = ParseLabels(
        arrow != std::string::npos ? equation.substr(arrow + 2) : "..." + LettersUsedOnce(),
        hidden_axes);
    Expect(Filter(result_, [&](char label) { return extents_.contains(label); }) == result_,
           "its equation's result has a letter twice, or one that no operand has");
  }

  Array Run() const {
    Labelled total = operands_.front();
    for (size_t next = 1; next < operands_.size(); ++next) {
      Labels needed = result_;
      for (const Labelled& later : std::span(operands_).subspan(next + 1)) needed += later.labels;
      total = Multiply(total, operands_[next], needed);
    }
    return Converted(op_, Arrange(total, result_), op_[0].element);
  }

 private:
  void AddOperand(const std::string& term, const Array& x) {
    const Labels labels = ParseLabels(term, x.rank() + 3 - std::ssize(term));
    Expect(std::ssize(labels) == x.rank(), "'{}' does not suit the shape {}", term,
           FormatDims(x.shape));
    for (size_t axis = 0; const char label : labels) {
      Size& extent = extents_.try_emplace(label, 1).first->second;
      extent = Broadcast(op_, Sizes{extent}, Sizes{x.shape[axis++]})[0];
    }
    operands_.push_back({IsByte(x.element) ? Converted(op_, x, Element::kI32) : x, labels});
  }

  Labels LettersUsedOnce() const {
    Labels all;
    for (const Labelled& operand : operands_) all += operand.labels;
    std::ranges::sort(all);
    return Filter(all,
                  [&](char label) { return label >= 'A' && std::ranges::count(all, label) == 1; });
  }

  Sizes ShapeOf(const Labels& labels) const {
    Sizes shape;
    for (const char label : labels) shape.push_back(extents_.at(label));
    return shape;
  }

  // With just these axes. It is summed over its others, and a label that it has twice is a
  // diagonal.
  Array Arrange(const Labelled& x, const Labels& labels) const {
    const Labels summed = Filter(x.labels, [&](char label) { return !Has(labels, label); });
    return op_.Make(x.values.element, ShapeOf(labels), [&](const Terms& outer) {
      return Reduce(Function::kAdd, ShapeOf(summed), [&](const Terms& inner) {
        Terms at;
        for (const char label : x.labels)
          at.push_back(Joined(outer, inner)[(labels + summed).find(label)]);
        return x.values(at);
      });
    });
  }

  Labelled Multiply(const Labelled& a, const Labelled& b, const Labels& needed) const {
    const Labels batch =
        Filter(a.labels, [&](char c) { return Has(b.labels, c) && Has(needed, c); });
    const Labels depth =
        Filter(a.labels, [&](char c) { return Has(b.labels, c) && !Has(needed, c); });
    const Labels rows =
        Filter(a.labels, [&](char c) { return !Has(b.labels, c) && Has(needed, c); });
    const Labels columns =
        Filter(b.labels, [&](char c) { return !Has(a.labels, c) && Has(needed, c); });
    const Labels labels = batch + rows + columns;
    CheckTensorShape(ShapeOf(labels));
    const auto matrices = [&](const Labelled& x, const Labels& down, const Labels& across) {
      const Array arranged = Arrange(x, batch + down + across);
      return arranged.As({ElementCount(ShapeOf(batch)), ElementCount(ShapeOf(down)),
                          ElementCount(ShapeOf(across))});
    };
    const Array left = matrices(a, rows, depth);
    const Array right = matrices(b, depth, columns);
    if (left.shape[2].high() > 1 && (left.shape[1] * right.shape[2]).high() > 1)
      return {Converted(op_, MatMul(op_, {left}, {right}), left.element).As(ShapeOf(labels)),
              labels};
    // Neither an outer product nor a batch of dot products is worth a register tile.
    const Array sums =
        op_.Make(left.element, With(left.shape, 2, right.shape[2]), [&](const Terms& at) {
          return Reduce(Function::kAdd, {left.shape[2]}, [&](const Terms& k) {
            return left(With(at, 2, k[0])) * right(With(at, 1, k[0]));
          });
        });
    return {sums.As(ShapeOf(labels)), labels};
  }

  Op& op_;
  std::vector<Labelled> operands_;
  std::map<char, Size> extents_;
  Labels result_;
};

}  // namespace

Arrays Einsum(Op& op) { return {Contraction(op).Run()}; }

}  // namespace tiletune::model
