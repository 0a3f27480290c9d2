#include "kernels/map/byte_table.h"

#include "kernels/map/rewrite.h"

namespace tiletune {
namespace {

constexpr int64_t kEntries = 256;

}  // namespace

Map TableOf(const Term& formula, const Term& byte) {
  const Term each = Cast(Cast(PositionOn(0, kEntries), Element::kI32), byte.element());
  return {{kEntries}, Replace(formula, byte, each)};
}

Term ReadTable(int table, Element element, const Term& byte) {
  return {Read{table, {kEntries}}, element, {LookUp(Cast(byte, Element::kI32), {kEntries, 0})}};
}

std::optional<Term> KeyOfTable(const Term& term) {
  const auto* const read = term.As<Read>();
  if (read == nullptr || !IsByte(term.element()) || read->shape != Sizes{kEntries})
    return std::nullopt;
  const auto* const lookup = term[0].As<Lookup>();
  if (lookup == nullptr || lookup->is_check || lookup->extent != kEntries) return std::nullopt;
  const Term& key = term[0][0];
  return key.Calls(Function::kCast) && IsByte(key[0].element()) ? std::optional(key[0])
                                                                : std::nullopt;
}

}  // namespace tiletune
