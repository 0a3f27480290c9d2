// A body is lowered in the graph around it, where it can read anything and its constants fold. Then
// it is copied out.
#pragma once

#include "tuner/model/graph/graph.h"

namespace tiletune::model {

// Where in a graph a body starts.
struct Mark {
  explicit Mark(const Graph& graph)
      : first_value(graph.size()),
        first_check(graph.checks.size()),
        first_symbol(static_cast<int>(graph.symbols().size())) {}

  // Whether the size hangs on a symbol that has been added since.
  bool Precedes(const Size& size) const {
    const std::map<int, Symbol> symbols = size.Symbols();
    return symbols.lower_bound(first_symbol) != symbols.end();
  }

  int first_value;
  size_t first_check;
  int first_symbol;
};

// The body of what has been added since the mark. It takes over the checks since then. Its first
// inputs are those of `state`, whose operands are left as they are, and the rest are what it needs
// from outside. With `hoists`, whatever does not depend on the state stays outside.
Body Outline(Graph& graph, const Mark& mark, const std::vector<int>& state,
             const std::vector<int>& outputs, bool hoists);

}  // namespace tiletune::model
