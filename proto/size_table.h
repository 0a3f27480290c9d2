// The values of a program's symbols, and of the sizes that follow from them. Nothing here
// allocates, once it is made, unless it throws.
#pragma once

#include <span>

#include "proto/program.h"

namespace tiletune {

class SizeTable {
 public:
  // The program is valid.
  explicit SizeTable(const Program& program);

  int64_t operator[](size_t size) const { return sizes_[size]; }
  // For a count that may be -1, which means all.
  uint64_t CountOf(int size, uint64_t all) const {
    return size < 0 ? all : std::min<uint64_t>(std::max<int64_t>(sizes_[size], 0), all);
  }
  const std::vector<int64_t>& symbols() const { return values_; }
  // Whether the state is from a run, and so has sizes of its own.
  bool has_run() const { return has_run_; }

  // Returns false, and changes nothing, if the value is out of the symbol's bounds.
  bool Set(size_t symbol, int64_t value);

  // These throw InputError, which names the dimension: for a value that a caller may not give, and
  // for a state that has outgrown its bounds.
  void CheckGiven(size_t symbol, int64_t value) const;
  void CheckState() const;

  // After a run that has ended well.
  void Advance();
  void Reset();
  // Throws InputError unless the state is only caches of one length, which is at least that.
  void CutBack(int64_t length);

 private:
  void Update();

  std::vector<fb::SymbolT> symbols_;
  std::vector<fb::Size> formulas_;
  bool has_carries_;
  std::vector<int64_t> values_;
  std::vector<int64_t> sizes_;
  bool has_run_ = false;
};

}  // namespace tiletune
