// The right output, given the right sums.
#pragma once

#include "kernels/ops/sums/sum_of_products.h"

namespace tiletune {

// A right kernel gives `value` to within `tolerance`.
struct Bounded {
  double value = 0;
  double tolerance = 0;
};

// Of the value as it is stored, which is `stored` where the kernel makes no error at all.
double HalfTolerance(Bounded x, double stored, Accuracy accuracy);

// Applies the weight's scale and the epilogue's steps to each sum, carrying its tolerance along. A
// step adds a rounding error only where its exact result is not a float. Data and weight are not
// read.
Expected ReferenceOutput(const SumOfProducts& operation,
                         const std::function<Bounded(size_t)>& sum_at, const Tensors& inputs,
                         Accuracy accuracy = {});

}  // namespace tiletune
