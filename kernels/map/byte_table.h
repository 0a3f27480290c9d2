// Any function of one byte, as a table of its 256 results.
#pragma once

#include <optional>

#include "kernels/map/term.h"

namespace tiletune {

// The table is in the order of the byte's bits, so a negative one counts from its end.
Map TableOf(const Term& formula, const Term& byte);
Term ReadTable(int table, Element element, const Term& byte);

// The byte, if the term is such a read.
std::optional<Term> KeyOfTable(const Term& term);

}  // namespace tiletune
