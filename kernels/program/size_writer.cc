#include "kernels/program/size_writer.h"

namespace tiletune {

uint32_t SizeWriter::Add(const Size& size) {
  using enum fb::SizeOp;
  std::optional<uint32_t> sum;
  if (size.is_fixed() || size.constant() != 0) sum = Apply(Constant, size.constant());
  for (const auto& [factor, atoms] : size.monomials()) {
    uint32_t product = Add(*atoms.front());
    for (const auto& atom : std::span(atoms).subspan(1))
      product = Apply(Product, product, Add(*atom));
    if (factor != 1) product = Apply(Product, product, Apply(Constant, factor));
    sum = sum ? Apply(Sum, *sum, product) : product;
  }
  return sum.value();
}

uint32_t SizeWriter::Add(const Size::Atom& atom) {
  using enum Size::Atom::Kind;
  if (atom.kind == kSymbol) return Apply(fb::SizeOp::Symbol, atom.symbol.id);
  const fb::SizeOp op = atom.kind == kQuotient ? fb::SizeOp::Quotient
                        : atom.kind == kMin    ? fb::SizeOp::Min
                                               : fb::SizeOp::Max;
  const uint32_t a = Add(atom.a);
  return Apply(op, a, Add(atom.b));
}

uint32_t SizeWriter::Import(const Program& other, int64_t size) {
  const fb::Size& theirs = other.sizes.at(size);
  if (theirs.op() <= fb::SizeOp::Symbol) return Apply(theirs.op(), theirs.a());
  const uint32_t a = Import(other, theirs.a());
  return Apply(theirs.op(), a, Import(other, theirs.b()));
}

uint32_t SizeWriter::Apply(fb::SizeOp op, int64_t a, int64_t b) {
  const auto [number, is_new] = numbers_.try_emplace({op, a, b}, sizes_.size());
  if (is_new) sizes_.emplace_back(op, a, b);
  return number->second;
}

}  // namespace tiletune
