// Moving values between the lanes of several vectors.
#pragma once

#include <vector>

#include "kernels/ir/builder.h"

namespace tiletune {

// Laid end to end, the results hold the first `unit` lanes of each vector, then the next of each,
// and so on: a transpose, by log2(vectors) perfect shuffles.
std::vector<Expr> Interleave(Builder& b, std::vector<Expr> vectors, int unit);

// Adds each `group` neighbouring lanes into one, and closes up the results.
std::vector<Expr> SumGroups(Builder& b, std::vector<Expr> vectors, int group);

// Combines all the lanes of a vector into a scalar.
Expr FoldLanes(Builder& b, Expr vector,
               const std::function<Expr(const Expr&, const Expr&)>& combine);

// From a table of 256 bytes, by the bits of each key. There are at least 16 keys.
Expr LookUpBytes(Builder& b, const Address& table, const Expr& keys);

// With lanes dropped, or with the first repeated.
Expr WithLanes(const Expr& vector, int lanes);

}  // namespace tiletune
