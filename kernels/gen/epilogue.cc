#include "kernels/gen/epilogue.h"

#include <array>

#include "kernels/map/index.h"

namespace tiletune {
namespace {

// An Indexing's bits are the set of these that it depends on.
constexpr int kRowAxis = 0;
constexpr int kColumnAxis = 1;

int TensorOf(const Term& read) { return read.As<Read>()->tensor; }

Expr Widen(const Expr& x) {
  return Cast(x, IsReal(x.type().scalar) ? ir::Scalar::kF32 : ir::Scalar::kI32);
}

}  // namespace

Term ReadOperand(int tensor, Element element, Indexing indexing) {
  Terms indices;
  for (const int axis : {kRowAxis, kColumnAxis}) {
    if ((static_cast<AxisSet>(indexing) & Only(axis)) != 0)
      indices.push_back(PositionOn(axis, INT32_MAX));
  }
  return {Read{tensor, Shape(indices.size(), INT32_MAX)}, element, indices};
}

Indexing IndexingOf(const Term& read) { return static_cast<Indexing>(read.axes()); }

std::string OperandName(const Term& read) {
  static constexpr std::array kNames = {"sums", "bias", "residual", "scale", "out_zero_point"};
  const int tensor = TensorOf(read);
  return tensor < kFirstUnnamed ? kNames.at(tensor)
                                : fmt::format("operand{}", tensor - kFirstUnnamed);
}

Terms OperandsOf(const Term& epilogue) {
  Terms reads = TensorsRead(epilogue);
  std::erase_if(reads, [](const Term& read) { return TensorOf(read) == kSums; });
  return reads;
}

bool SuitsEpilogue(const Term& part) {
  return (part.As<Call>() != nullptr || part.As<Literal>() != nullptr) && !WhyNotInShader(part) &&
         std::ranges::none_of(part.args(), &Term::is_index);
}

// The code for one vector. Each call is written once, and an operand is loaded where it is used.
class EpilogueWriter::Emission {
 public:
  Emission(const EpilogueWriter& writer, Builder& b, const Expr& sums, const Reader& read)
      : writer_(writer), b_(b), sums_(sums), read_(read) {}

  // What would only be narrowed to be stored stays wide.
  Expr Result(const Term& term) {
    if (term.Calls(Function::kQuantise)) {
      const Expr x = Argument(term[0]);
      const bool is_scalar = term[1].As<Read>() != nullptr && term[1].axes() == 0;
      return Quantise(b_, x, is_scalar ? writer_.scalars_.at(TensorOf(term[1])) : Argument(term[1]),
                      term.element());
    }
    const bool is_rounded = term.Calls(Function::kCast) && term.element() == Element::kF16;
    return Widen(Write(is_rounded ? term[0] : term));
  }

 private:
  int lanes() const { return sums_.type().lanes; }

  Expr Write(const Term& term) {
    if (term.As<Literal>() != nullptr) return WriteLiteral(term, lanes());
    if (term.As<Read>() != nullptr) return Cast(Load(term), ir::ScalarOf(term.element()));
    if (term.Calls(Function::kCast) && term[0].As<Read>() != nullptr)
      return WriteCall(b_, term, std::array{Load(term[0])}, writer_.dialect_);
    if (term.Calls(Function::kCast) && term.element() == Element::kI32 &&
        term[0].Calls(Function::kQuantise))
      return Result(term[0]);
    std::vector<Expr> args;
    for (const Term& arg : term.args()) args.push_back(Argument(arg));
    return WriteCall(b_, term, args, writer_.dialect_);
  }

  Expr Argument(const Term& term) {
    if (term.As<Call>() == nullptr || term.Calls(Function::kCast)) return Write(term);
    if (!written_.contains(term.digest()))
      written_.emplace(term.digest(), b_.Let("result", Write(term)));
    return written_.at(term.digest());
  }

  Expr Load(const Term& read) {
    if (TensorOf(read) == kSums) return sums_ = b_.Let("sums", sums_);
    if (read.axes() == 0) return Broadcast(writer_.scalars_.at(TensorOf(read)), lanes());
    return read_(writer_.starts_.at(TensorOf(read)), IndexingOf(read));
  }

  const EpilogueWriter& writer_;
  Builder& b_;
  Expr sums_;
  const Reader& read_;
  std::map<Digest, Expr> written_;
};

EpilogueWriter::EpilogueWriter(Builder& b, Term epilogue, Dialect dialect)
    : term_(std::move(epilogue)), dialect_(dialect) {
  for (const Term& read : OperandsOf(term_)) {
    const Address start = b.Bind(OperandName(read), ir::ScalarOf(read.element()));
    starts_.emplace(TensorOf(read), start);
    if (read.axes() == 0)
      scalars_.emplace(TensorOf(read), b.Let(OperandName(read), LoadWide(start, 1, 1)));
  }
}

Expr EpilogueWriter::Apply(Builder& b, const Expr& sums, const Reader& read) const {
  const bool is_only_stored =
      is_empty() || (term_.Calls(Function::kCast) && term_.element() == Element::kF16 &&
                     term_[0].As<Read>() != nullptr);
  return is_only_stored ? sums : Emission(*this, b, sums, read).Result(term_);
}

Expr LoadWide(const Address& from, int lanes, const Expr& live) {
  return Widen(LoadVector(from, lanes, live));
}

}  // namespace tiletune
