// tables/sizes.h for C++, where a failure is an InputError.
#pragma once

#include "proto/table_writer.h"
#include "proto/tables/sizes.h"

namespace tiletune {

class SizeTable {
 public:
  // The program is valid.
  explicit SizeTable(const Program& program) {
    OrThrow(TtMakeSizes(&sizes_, tables_.Add<TtFormulas>(TtFormulasOf(program))));
  }
  ~SizeTable() { TtFreeSizes(&sizes_); }

  TtSizes* get() { return &sizes_; }

  int64_t operator[](size_t size) const { return sizes_.sizes[size]; }
  uint64_t CountOf(int size, uint64_t all) const {
    return TtCountOf(&sizes_, size, static_cast<int64_t>(all));
  }
  std::vector<int64_t> symbols() const { return {sizes_.symbols, sizes_.sizes}; }
  bool has_run() const { return sizes_.has_run; }

  bool Set(size_t symbol, int64_t value) {
    return TtSetSymbol(&sizes_, static_cast<TtWord>(symbol), value);
  }
  void CheckGiven(uint32_t symbol, int64_t value) const {
    OrThrow(TtCheckGiven(&sizes_, static_cast<TtWord>(symbol), value));
  }
  void CheckState() const { OrThrow(TtCheckState(&sizes_)); }
  void Reset() { TtResetSizes(&sizes_); }
  void CutBack(int64_t length) { OrThrow(TtCutBack(&sizes_, length)); }

 private:
  Tables tables_;
  TtSizes sizes_{};
};

// Each shape has its input's rank.
void TakeShapes(const PackagedModel& package, std::span<const Shape> shapes, SizeTable& table);

// It is written over `shape`, which has the port's rank.
void FindShape(const fb::PortT& port, const SizeTable& table, Shape& shape);

}  // namespace tiletune
