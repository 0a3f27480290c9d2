// A prologue is a map of [rows, columns] that makes a kernel's first input. A kernel that copies
// that input anyway, a row at a time, works each row out just before, and the input is never
// stored.
#pragma once

#include <map>
#include <string>

#include "kernels/ir/builder.h"
#include "kernels/map/term.h"

namespace tiletune {

// Its tensors are numbered from 0. That one is floats, and takes the input's own place.
std::string SourceName(int tensor);

// Whether a row can be written in whole vectors.
bool SuitsPrologue(const Map& map);

class PrologueWriter {
 public:
  // Binds the other tensors.
  PrologueWriter(Builder& b, Map map, const Address& first, int lanes);

  void WriteRow(Builder& b, const Expr& row, const Address& to) const;

 private:
  const Map map_;
  const int lanes_;
  std::map<int, Address> tensors_;
};

}  // namespace tiletune
