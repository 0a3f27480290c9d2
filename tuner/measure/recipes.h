// The seeded inputs on which kernels are checked, chosen so that no error can hide.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/test_data.h"
#include "kernels/workload/reference.h"

namespace tiletune {

// By input.
using Patterns = std::map<std::string, Pattern>;

struct Recipe {
  std::string name;
  Patterns patterns;
  DepthWindow window;
  // Its data and weight are those of the recipe before, but for their scales.
  bool rescales_previous = false;

  double TermScale() const { return patterns.at("data").scale * patterns.at("weight").scale; }
};

// No term is zero and every sum is exact in any order, so that one dropped or doubled term shows.
// There are several where one could hide an error: behind a clamp, or in a K too long for the sums
// or for the output.
std::vector<Recipe> ExactRecipes(const Workload& workload);

// Random values of full precision, which catch a loss of it and draw the power that real data does.
Recipe RandomRecipe(const Workload& workload);

// The size of its sums, as a standard deviation.
double TypicalSum(const Workload& workload, const Recipe& random);

}  // namespace tiletune
