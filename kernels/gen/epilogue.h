// An epilogue is a Term for one element of an operation's output, over the sum for that element and
// over other operands. The output is seen as rows and columns. This is its one emitter.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "kernels/gen/functions.h"

namespace tiletune {

// The tensors that it reads. A formula from a model numbers its own from the last on.
enum EpilogueTensor : uint8_t { kSums, kBias, kResidual, kScale, kOutZeroPoint, kFirstUnnamed };

// Which of an operand's values goes with an output.
enum class Indexing : uint8_t { kScalar, kByRow, kByColumn, kByElement };

// It has no sizes in it, so that one epilogue serves any shape.
Term ReadOperand(int tensor, Element element, Indexing indexing);
inline Term ReadSums(Element element) { return ReadOperand(kSums, element, Indexing::kByElement); }

// Of such a read.
Indexing IndexingOf(const Term& read);
std::string OperandName(const Term& read);

// A read of each but the sums, in order.
Terms OperandsOf(const Term& epilogue);

// Whether it is a function, or a literal, that an epilogue can have on every back end.
bool SuitsEpilogue(const Term& part);

class EpilogueWriter {
 public:
  // Gives an operand's values that go with the sums, by way of LoadWide.
  using Reader = std::function<Expr(const Address& start, Indexing indexing)>;

  // Binds the operands.
  EpilogueWriter(Builder& b, Term epilogue, Dialect dialect);

  // Whether sums are stored as they are.
  bool is_empty() const { return term_.As<Read>() != nullptr; }

  // The sums are floats or int32s. The result only has to be cast to the output's type.
  Expr Apply(Builder& b, const Expr& sums, const Reader& read) const;

 private:
  class Emission;

  const Term term_;
  const Dialect dialect_;
  // By tensor.
  std::map<int, Address> starts_;
  std::map<int, Expr> scalars_;
};

// With halves as floats, and bytes as int32s.
Expr LoadWide(const Address& from, int lanes, const Expr& live);

}  // namespace tiletune
