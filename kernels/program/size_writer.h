// Writes sizes into a program's table, each once.
#pragma once

#include "kernels/map/size.h"
#include "proto/program.h"

namespace tiletune {

// Each of these returns the size's number.
class SizeWriter {
 public:
  explicit SizeWriter(Program& program) : sizes_(program.sizes) {}

  uint32_t Add(const Size& size);
  // From another program with the same symbols.
  uint32_t Import(const Program& other, int64_t size);
  uint32_t Apply(fb::SizeOp op, int64_t a, int64_t b = 0);

  // -1, which means all, for one that is fixed.
  int AddCount(const Size& size) { return size.is_fixed() ? -1 : static_cast<int>(Add(size)); }

 private:
  uint32_t Add(const Size::Atom& atom);

  std::vector<fb::Size>& sizes_;
  std::map<std::tuple<fb::SizeOp, int64_t, int64_t>, uint32_t> numbers_;
};

}  // namespace tiletune
