#include "proto/size_table.h"

#include "common/arithmetic.h"
#include "common/error.h"

namespace tiletune {
namespace {

// A size that this run has no use for may overflow, so sums and products wrap round.
int64_t Combine(fb::SizeOp op, int64_t a, int64_t b) {
  switch (op) {
    case fb::SizeOp::Sum: return static_cast<int64_t>(static_cast<uint64_t>(a) + b);
    case fb::SizeOp::Product: return static_cast<int64_t>(static_cast<uint64_t>(a) * b);
    case fb::SizeOp::Quotient: return FloorDiv(a, std::max<int64_t>(b, 1));
    case fb::SizeOp::Min: return std::min(a, b);
    default: return std::max(a, b);
  }
}

}  // namespace

SizeTable::SizeTable(const Program& program)
    : symbols_(program.symbols),
      formulas_(program.sizes),
      has_carries_(!program.carries.empty()),
      values_(symbols_.size()),
      sizes_(formulas_.size()) {
  Reset();
}

bool SizeTable::Set(size_t symbol, int64_t value) {
  if (value < symbols_[symbol].low || value > symbols_[symbol].high) return false;
  if (std::exchange(values_[symbol], value) != value) Update();
  return true;
}

void SizeTable::CheckGiven(size_t symbol, int64_t value) const {
  const fb::SymbolT& s = symbols_.at(symbol);
  if (value < s.low || value > s.high) {
    throw InputError(
        "the dimension '{}' is {}, but the model was compiled for {}..{}; keep within that, or if "
        "the model allows, compile it with a wider --dim",
        s.name, value, s.low, s.high);
  }
  if (has_run_ && s.next >= 0 && value != values_[symbol]) {
    throw InputError(
        "the dimension '{}' is {} in the inputs, but {} in the state; give that, or reset the "
        "state",
        s.name, value, values_[symbol]);
  }
}

void SizeTable::CheckState() const {
  for (size_t i = 0; const fb::SymbolT& s : symbols_) {
    if (const int64_t value = values_[i++]; value < s.low || value > s.high) {
      throw InputError(
          "the state's dimension '{}' has reached {}, but the model was compiled for {}..{}; reset "
          "the state or cut it back, or compile the model with a wider --dim",
          s.name, value, s.low, s.high);
    }
  }
}

void SizeTable::Advance() {
  has_run_ = true;
  bool has_changed = false;
  for (size_t i = 0; i < symbols_.size(); ++i) {
    if (const int next = symbols_[i].next; next >= 0)
      has_changed |= std::exchange(values_[i], sizes_[next]) != sizes_[next];
  }
  if (has_changed) Update();
}

void SizeTable::Reset() {
  has_run_ = false;
  std::ranges::transform(symbols_, values_.begin(), &fb::SymbolT::first);
  Update();
}

void SizeTable::CutBack(int64_t length) {
  const size_t first = std::ranges::find_if(symbols_, &fb::SymbolT::is_length) - symbols_.begin();
  if (has_carries_ || first == symbols_.size())
    throw InputError(
        "the model's state is not just a cache that grows, so it cannot be cut back; reset it");
  for (size_t i = first; i < symbols_.size(); ++i) {
    const fb::SymbolT& s = symbols_[i];
    if (!s.is_length) continue;
    if (values_[i] != values_[first])
      throw InputError(
          "the state's dimensions '{}' and '{}' are {} and {}, so no one length cuts both back; "
          "reset the state",
          symbols_[first].name, s.name, values_[first], values_[i]);
    if (length < s.low || length > values_[i])
      throw InputError(
          "the state's dimension '{}' is {}, so it cannot be cut back to {}; keep from {} to {}",
          s.name, values_[i], length, s.low, values_[i]);
  }
  for (size_t i = 0; i < symbols_.size(); ++i) {
    if (symbols_[i].is_length) values_[i] = length;
  }
  Update();
}

void SizeTable::Update() {
  for (size_t i = 0; const fb::Size& size : formulas_) {
    const auto a = static_cast<size_t>(size.a());
    sizes_[i++] = size.op() == fb::SizeOp::Constant ? size.a()
                  : size.op() == fb::SizeOp::Symbol
                      ? values_[a]
                      : Combine(size.op(), sizes_[a], sizes_[static_cast<size_t>(size.b())]);
  }
}

}  // namespace tiletune
