#include "tests/support/mutants.h"

#include <algorithm>

#include "kernels/ir/expr.h"

namespace tiletune {
namespace {

using ir::Expr;

// Counts the places where a slip could be made, and makes it at one of them.
class Mutator {
 public:
  Mutator(Slip slip, int64_t chosen, int64_t shift) : slip_(slip), chosen_(chosen), shift_(shift) {}

  int64_t places() const { return places_; }

  void Visit(Stage& stage) {
    if (stage.items > 1 && IsHere(Slip::kSkipTail))
      stage.slots = std::min(stage.slots, (stage.items -= 1).fixed());
    Visit(stage.kernel.body);
  }

 private:
  bool IsHere(Slip slip) { return slip == slip_ && ++places_ == chosen_; }

  void Visit(ir::Block& block) {
    for (size_t i = 0; i < block.size(); ++i) {
      // Without its first value a register is undefined, and no two runs need agree.
      const bool initialises = i > 0 && std::holds_alternative<ir::Alloc>(block[i - 1].node) &&
                               std::holds_alternative<ir::Store>(block[i].node);
      if (Visit(block[i]) && !initialises && IsHere(Slip::kDropStep))
        block.erase(block.begin() + static_cast<ptrdiff_t>(i));
    }
  }

  // Returns whether the statement does anything that could be left out.
  bool Visit(ir::Stmt& stmt) {
    if (auto* let = std::get_if<ir::Let>(&stmt.node)) {
      let->value = Visit(let->value);
    } else if (auto* store = std::get_if<ir::Store>(&stmt.node)) {
      store->value = Visit(store->value);
      VisitAccess(*store);
      return true;
    } else if (auto* loop = std::get_if<ir::For>(&stmt.node)) {
      if (IsHere(Slip::kSkipTail)) loop->end = loop->end - loop->step;
      Visit(loop->body);
      return true;
    } else if (auto* branch = std::get_if<ir::If>(&stmt.node)) {
      Visit(branch->body);
      return true;
    }
    return false;
  }

  Expr Visit(const Expr& e) {
    ir::ExprNode node = e.node();
    if (auto* load = std::get_if<ir::Load>(&node)) VisitAccess(*load);
    if (auto* apply = std::get_if<ir::Apply>(&node)) {
      for (Expr& operand : apply->args) operand = Visit(operand);
    }
    return {e.type(), node};
  }

  void VisitAccess(auto& access) {
    if (access.buffer.space == ir::Space::kRegister) return;
    if (IsHere(Slip::kShiftIndex)) access.index = access.index + shift_;
    if (AsConstant(access.live) > 1 && IsHere(Slip::kSkipTail)) access.live = access.live - 1;
  }

  Slip slip_;
  int64_t chosen_;
  int64_t shift_;
  int64_t places_ = 0;
};

bool WritePastEnd(ir::Kernel& kernel, const Operand& out, int64_t beyond) {
  const auto buffer = std::ranges::find(kernel.bindings, out.name, &ir::Buffer::name);
  if (buffer == kernel.bindings.end()) return false;
  const int64_t count = out.bytes() / ir::SizeOf(buffer->element);
  kernel.body.push_back({ir::Store{*buffer, count + beyond, ir::Splat(1, {buffer->element}), 1}});
  return true;
}

}  // namespace

std::optional<Plan> Mutate(Plan plan, const Workload& workload, Slip slip, Draw& draw) {
  Stage& stage = plan.stages[draw.UpTo(std::ssize(plan.stages)) - 1];
  if (slip == Slip::kWritePastEnd) {
    const int64_t beyond = draw.UpTo(draw.UpTo(workload->Output().shape.back())) - 1;
    return WritePastEnd(stage.kernel, workload->Output(), beyond) ? std::optional(plan)
                                                                  : std::nullopt;
  }
  Mutator counter(slip, 0, 0);
  counter.Visit(stage);
  if (counter.places() == 0) return std::nullopt;
  const int64_t chosen = draw.UpTo(counter.places());
  Mutator(slip, chosen, draw.OneOf<int64_t>({-1, 1})).Visit(stage);
  return plan;
}

}  // namespace tiletune
