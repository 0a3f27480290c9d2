#include "kernels/ir/verify.h"

#include <unordered_map>

#include "common/error.h"
#include "common/overloaded.h"
#include "kernels/ir/expr.h"

namespace tiletune::ir {
namespace {

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) {
    for (const Buffer& binding : kernel.bindings) Declare(binding.id, {binding.element});
    for (const Var& var : {kernel.item, kernel.slot, kernel.pass}) Declare(var.id, kIndex);
    for (const auto& [symbol, var] : kernel.symbols) Declare(var.id, kIndex);
  }

  void Check(const Block& block) {
    const size_t enclosing = declared_.size();
    for (const Stmt& stmt : block) Check(stmt);
    ForgetAfter(enclosing);
  }

 private:
  void Check(const Stmt& stmt) {
    std::visit(Overloaded{
                   [&](const Let& let) {
                     Check(let.value);
                     Declare(let.var.id, let.value.type());
                   },
                   [&](const Store& store) {
                     Check(store.value);
                     CheckAccess(store.buffer, store.index, store.value.type(), store.live);
                   },
                   [&](const Prefetch& hint) {
                     CheckAccess(hint.buffer, hint.index, {hint.buffer.element}, 1);
                   },
                   [&](const For& loop) {
                     CheckAs(loop.begin, kIndex);
                     CheckAs(loop.end, kIndex);
                     Require(loop.step > 0, "a loop does not advance");
                     Declare(loop.var.id, kIndex);
                     Check(loop.body);
                     ForgetAfter(declared_.size() - 1);
                   },
                   [&](const If& branch) {
                     CheckAs(branch.condition, kBool);
                     Check(branch.body);
                   },
                   [&](const Alloc& alloc) { Declare(alloc.buffer.id, alloc.type); },
                   [&](const Alias& alias) {
                     CheckAs(alias.condition, kBool);
                     for (const Buffer& buffer : {alias.yes, alias.no})
                       CheckAccess(buffer, 0, {alias.buffer.element}, 1);
                     Declare(alias.buffer.id, {alias.buffer.element});
                   },
                   [&](const Assembly& code) {
                     for (const auto& [index, buffer] : code.operands)
                       buffer ? CheckAccess(*buffer, index, {buffer->element}, 1)
                              : CheckAs(index, kIndex);
                     for (const Assembly::Pinned& own : code.registers)
                       CheckAccess(own.buffer, 0, own.type, own.type.lanes);
                   },
                   [](const Barrier& /*barrier*/) {},
                   [](const Fail& fail) { Require(fail.status != 0, "a failure has no status"); },
               },
               stmt.node);
  }

  void Check(const Expr& e) {
    std::visit(
        Overloaded{
            [](const Const&) {},
            [&](const Var& var) {
              Require(TypeOf(var.id, var.name) == e.type(), "a variable changed its type");
            },
            [&](const Load& load) { CheckAccess(load.buffer, load.index, e.type(), load.live); },
            [&](const Apply& apply) {
              for (const Expr& arg : apply.args) Check(arg);
            },
        },
        e.node());
  }

  void CheckAs(const Expr& e, Type type) {
    Require(e.type() == type, "an expression has the wrong type for its place");
    Check(e);
  }

  void CheckAccess(const Buffer& buffer, const Expr& index, Type type, const Expr& count) {
    CheckAs(index, kIndex);
    CheckAs(count, kIndex);
    const int64_t live = AsConstant(count).value_or(1);
    const Type element = TypeOf(buffer.id, buffer.name);
    Require(buffer.space == Space::kRegister
                ? type == element && live == type.lanes
                : type.scalar == element.scalar && live >= 1 && live <= type.lanes,
            "an access does not suit its buffer");
  }

  Type TypeOf(int id, const std::string& name) const {
    const auto found = types_.find(id);
    if (found == types_.end()) ReportBug(fmt::format("'{}' is used out of its scope", name));
    return found->second;
  }

  void Declare(int id, Type type) {
    Require(types_.emplace(id, type).second, "an id is declared twice");
    declared_.push_back(id);
  }

  void ForgetAfter(size_t count) {
    for (; declared_.size() > count; declared_.pop_back()) types_.erase(declared_.back());
  }

  std::unordered_map<int, Type> types_;
  std::vector<int> declared_;
};

}  // namespace

void Verify(const Kernel& kernel) { Verifier(kernel).Check(kernel.body); }

}  // namespace tiletune::ir
