#include "kernels/ir/builder.h"

#include <utility>

#include "kernels/ir/verify.h"

namespace tiletune::ir {

Builder::Builder(std::string kernel_name, int64_t threads)
    : kernel_{.name = std::move(kernel_name),
              .item = {next_id_++, "item"},
              .slot = {next_id_++, "slot"},
              .pass = {next_id_++, "pass"},
              .threads = threads} {}

Address Builder::Bind(std::string name, Scalar element) {
  return {
      kernel_.bindings.emplace_back(Buffer{next_id_++, std::move(name), Space::kGlobal, element}),
      0};
}

// Its factor and its constant stay in sight, where they show an address to be aligned.
Expr Builder::Index(const Size& size) {
  if (size.is_fixed()) return size.fixed();
  const int64_t content = ContentOf(size - size.constant());
  const Size open = (size - size.constant()) / content;
  auto known = std::ranges::find(sizes_, open, &std::pair<Size, Expr>::first);
  if (known == sizes_.end()) {
    Expr sum = 0;
    for (const auto& [factor, atoms] : open.monomials()) {
      Expr product = 1;
      for (const auto& atom : atoms) {
        const Size alone(0, {{1, {atom}}});
        product = (alone == open ? Index(*atom) : Index(alone)) * product;
      }
      sum = sum + product * factor;
    }
    const Var var{next_id_++, "size"};
    prologue_.push_back({ir::Let{var, sum}});
    known = sizes_.emplace(sizes_.end(), open, Expr(kIndex, var));
  }
  return known->second * content + size.constant();
}

// No negative index is compared or divided, so each is lifted first.
Expr Builder::Index(const Size::Atom& atom) {
  using enum Size::Atom::Kind;
  if (atom.kind == kSymbol)
    return {kIndex,
            kernel_.symbols.try_emplace(atom.symbol.id, Var{next_id_++, "symbol"}).first->second};
  if (atom.kind == kQuotient) {
    const int64_t lift = std::max<int64_t>(-atom.low, 0);
    const Expr divisor = Index(Max(atom.b, 1));
    return (Index(atom.a) + divisor * lift) / divisor - lift;
  }
  const int64_t lift = -std::min({atom.a.low(), atom.b.low(), int64_t{0}});
  const Expr a = Index(atom.a + lift);
  const Expr b = Index(atom.b + lift);
  return (atom.kind == kMin ? Min(a, b) : Max(a, b)) - lift;
}

Address Builder::Share(std::string name, Scalar element, int64_t count) {
  const Buffer buffer{next_id_++, std::move(name), Space::kShared, element};
  kernel_.body.push_back({Alloc{buffer, {element}, count}});
  return {buffer, 0};
}

void Builder::Barrier() { kernel_.body.push_back({ir::Barrier{}}); }

Expr Builder::Let(std::string name, const Expr& value) {
  if (std::holds_alternative<Const>(value.node()) || std::holds_alternative<Var>(value.node())) {
    return value;
  }
  const Var var{next_id_++, std::move(name)};
  kernel_.body.push_back({ir::Let{var, value}});
  return {value.type(), var};
}

Address Builder::Let(std::string name, const Address& address) {
  return {address.buffer, Let(std::move(name), address.index)};
}

Address Builder::Choose(const std::string& name, const Expr& condition, const Address& yes,
                        const Address& no) {
  const Buffer buffer{next_id_++, name + "_buffer", Space::kGlobal, yes.buffer.element};
  kernel_.body.push_back({Alias{buffer, condition, yes.buffer, no.buffer}});
  return {buffer, Let(name, Select(condition, yes.index, no.index))};
}

Register Builder::Declare(std::string name, const Expr& initial) {
  Register declared{{next_id_++, std::move(name), Space::kRegister, initial.type().scalar},
                    initial.type()};
  kernel_.body.push_back({Alloc{declared.buffer, declared.type}});
  Set(declared, initial);
  return declared;
}

void Builder::Set(const Register& target, const Expr& value) {
  Store({target.buffer, 0}, value, target.type.lanes);
}

void Builder::Store(const Address& to, const Expr& value, const Expr& live) {
  kernel_.body.push_back(
      {ir::Store{to.buffer, to.index, value, value.type().lanes == 1 ? 1 : live}});
}

void Builder::Prefetch(const Address& address, int level) {
  kernel_.body.push_back({ir::Prefetch{address.buffer, address.index, level}});
}

void Builder::For(std::string name, const Expr& begin, const Expr& end, int64_t step,
                  const std::function<void(const Expr&)>& body) {
  if (const std::optional<int64_t> extent = AsConstant(end - begin); extent && *extent <= step) {
    if (*extent > 0) body(begin);
    return;
  }
  const Var var{next_id_++, std::move(name)};
  Block block = Record([&] { body({kIndex, var}); });
  kernel_.body.push_back({ir::For{var, begin, end, step, std::move(block)}});
}

void Builder::If(const Expr& condition, const std::function<void()>& body) {
  if (const std::optional<int64_t> known = AsConstant(condition)) {
    if (*known != 0) body();
    return;
  }
  Block block = Record(body);
  if (!block.empty()) kernel_.body.push_back({ir::If{condition, std::move(block)}});
}

void Builder::Fail(int status) { kernel_.body.push_back({ir::Fail{status}}); }

void Builder::Assemble(Assembly code) { kernel_.body.push_back({std::move(code)}); }

Block Builder::Record(const std::function<void()>& body) {
  Block enclosing = std::exchange(kernel_.body, {});
  body();
  return std::exchange(kernel_.body, std::move(enclosing));
}

Kernel Builder::Finish() {
  kernel_.body.insert(kernel_.body.begin(), prologue_.begin(), prologue_.end());
  Verify(kernel_);
  return std::move(kernel_);
}

}  // namespace tiletune::ir
