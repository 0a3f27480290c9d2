// Python's keyword arguments, applied to the options that the command has.
#pragma once

#include "tuner/options/option_list.h"

namespace tiletune::python {

struct Keyword {
  // An option's name with _ for -. One that repeats may be in the plural.
  std::string name;
  // None leaves the default. A flag's is "True".
  opt::Words values;
};

using Keywords = std::vector<Keyword>;

// Throws InputError.
void Apply(const Keywords& keywords, const opt::OptionList& list);

}  // namespace tiletune::python
