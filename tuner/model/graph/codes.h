// Integers of 2, 4 or 8 bits that lie packed in bytes, with the earlier in the lower bits.
#pragma once

#include "tuner/model/graph/graph.h"

namespace tiletune::model {

// The one at this index, as an unsigned int32.
Term CodeAt(const std::function<Term(const Term& index)>& byte_at, const Term& index, int bits);

// The byte at this index, of codes that are such int32s. They have 4 or 8 bits.
Term ByteAt(const std::function<Term(const Term& index)>& code_at, const Term& index, int bits);

// An initializer's values as bytes of their own.
Value Unpacked(const Graph& graph, int bytes, const Nibbles& type);

}  // namespace tiletune::model
