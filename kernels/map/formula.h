// Makes values. Whatever is constant is folded, and nothing else is changed that would change a bit
// of the result.
#pragma once

#include <functional>

#include "kernels/map/index.h"

namespace tiletune {

Term LiteralOf(Number number, Element element);
Term LiteralOf(double value, Element element);
Term Like(const Term& x, double value);

// Of a Literal.
std::optional<double> ValueOf(const Term& term);

// Throws InputError if the operands differ in type, or the function does not take theirs. Halves
// can only be cast.
Term Apply(Function function, Terms args);
Term Cast(const Term& x, Element to);

// On indices too, where one factor of a product must be a size.
Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator*(const Term& a, const Term& b);

Term operator/(const Term& a, const Term& b);
Term operator-(const Term& x);
Term operator<(const Term& a, const Term& b);
Term operator&(const Term& a, const Term& b);
Term operator|(const Term& a, const Term& b);
Term operator!(const Term& condition);
Term Equal(const Term& a, const Term& b);
Term Min(const Term& a, const Term& b);
Term Max(const Term& a, const Term& b);
Term Select(const Term& condition, const Term& yes, const Term& no);

Term LookUp(const Term& value, const Lookup& lookup);
Term Guarded(const Term& index, const Size& extent, const Term& inside, const Term& outside);

// One after another along the index, each for its extent, and counting from 0.
Term Choose(const Term& index, const Sizes& extents,
            const std::function<Term(size_t which, const Term& within)>& choice);

// What leaves the other operand of kAdd, kMul, kMin or kMax as it is.
Term Neutral(Function function, Element element);

// The body may not itself call this.
Term Reduce(Function function, const Sizes& extents, const std::function<Term(const Terms&)>& body);

}  // namespace tiletune
