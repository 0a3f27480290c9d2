#pragma once

#include "kernels/map/term.h"

namespace tiletune {

// A stretch of an axis, and the terms as they are there.
struct Piece {
  Size begin;
  Size end;
  Terms terms;
};

// Cuts the axis where the guards on it change, so that few of them are left to branch on. It
// makes no more pieces than `most`.
std::vector<Piece> PiecesAlong(const Terms& terms, int axis, const Size& extent, int64_t most);

}  // namespace tiletune
