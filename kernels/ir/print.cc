#include "kernels/ir/print.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "common/error.h"
#include "common/overloaded.h"
#include "common/text.h"
#include "kernels/ir/expr.h"

namespace tiletune::ir {
namespace {

struct Notation {
  std::string_view symbol;
  // How tightly an infix operator binds; 0 for a function.
  int precedence = 0;
};

Notation NotationOf(Op op) {
  switch (op) {
    case Op::kLess: return {"<", 1};
    case Op::kEqual: return {"==", 1};
    case Op::kAdd: return {"+", 2};
    case Op::kSub: return {"-", 2};
    case Op::kMul: return {"*", 3};
    case Op::kDiv: return {"/", 3};
    case Op::kMod: return {"%", 3};
    case Op::kMin: return {"min"};
    case Op::kMax: return {"max"};
    case Op::kAnd: return {"and"};
    case Op::kOr: return {"or"};
    case Op::kXor: return {"xor"};
    case Op::kShiftLeft: return {"shift_left"};
    case Op::kShiftRight: return {"shift_right"};
    case Op::kSqrt: return {"sqrt"};
    case Op::kNegate: return {"negate"};
    case Op::kAbs: return {"abs"};
    case Op::kRound: return {"round"};
    case Op::kSelect: return {"select"};
    case Op::kFma: return {"fma"};
    case Op::kDot: return {"dot"};
    case Op::kPermute: return {"permute"};
    case Op::kMatrixDot: return {"matrix_dot"};
    case Op::kCast: return {"to_"};
    case Op::kBitcast: return {"bits_as_"};
    case Op::kShuffle: return {"shuffle"};
  }
  ReportBug("unknown operation");
}

std::string_view Name(Scalar scalar) {
  constexpr std::array kNames = {"bool", "index", "f32", "f16", "bf16", "f64", "i8",
                                 "i16",  "i32",   "i64", "u8",  "u16",  "u32", "u64"};
  return kNames.at(static_cast<size_t>(scalar));
}

std::string Print(const Expr& e, int context = 0);

std::string PrintAccess(const Buffer& buffer, const Expr& index, int lanes, const Expr& live) {
  if (buffer.space == Space::kRegister) return buffer.name;
  const std::string width = AsConstant(live) != lanes
                                ? fmt::format(" : {} of {}", Print(live), lanes)
                            : lanes > 1 ? fmt::format(" : {}", lanes)
                                        : "";
  return fmt::format("{}[{}{}]", buffer.name, Print(index), width);
}

std::string PrintApply(const Apply& apply, Scalar result, int context) {
  const auto [symbol, precedence] = NotationOf(apply.op);
  if (precedence > 0) {
    const std::string text = fmt::format("{} {} {}", Print(apply.args[0], precedence), symbol,
                                         Print(apply.args[1], precedence + 1));
    return precedence < context ? "(" + text + ")" : text;
  }
  std::vector<std::string> args;
  for (const Expr& arg : apply.args) args.push_back(Print(arg));
  if (apply.op == Op::kShuffle) {
    if (std::ranges::count(apply.lanes, apply.lanes[0]) == std::ssize(apply.lanes)) {
      return fmt::format("broadcast({}, {})", Join(args, ", "), apply.lanes[0]);
    }
    args.push_back(fmt::format("<{}>", fmt::join(apply.lanes, " ")));
  }
  return fmt::format("{}{}({})", symbol, symbol.ends_with('_') ? Name(result) : "",
                     Join(args, ", "));
}

std::string Print(const Expr& e, int context) {
  return std::visit(
      Overloaded{
          [](const Const& constant) {
            return std::visit([](auto value) { return fmt::format("{}", value); }, constant.value);
          },
          [](const Var& var) { return var.name; },
          [&](const Load& load) {
            return PrintAccess(load.buffer, load.index, e.type().lanes, load.live);
          },
          [&](const Apply& apply) { return PrintApply(apply, e.type().scalar, context); },
      },
      e.node());
}

void PrintBlock(const Block& block, size_t depth, std::string& out) {
  const auto line = [&](const std::string& text) {
    out.append(2 * depth, ' ').append(text).append("\n");
  };
  for (const Stmt& stmt : block) {
    std::visit(
        Overloaded{
            [&](const Let& let) {
              line(fmt::format("let {} = {}", let.var.name, Print(let.value)));
            },
            [&](const Store& store) {
              const int lanes = store.value.type().lanes;
              line(PrintAccess(store.buffer, store.index, lanes, store.live) + " = " +
                   Print(store.value));
            },
            [&](const Alias& alias) {
              line(fmt::format("{} is {} ? {} : {}", alias.buffer.name, Print(alias.condition),
                               alias.yes.name, alias.no.name));
            },
            [&](const Prefetch& hint) {
              line("prefetch " + PrintAccess(hint.buffer, hint.index, 1, 1));
            },
            [&](const For& loop) {
              line(fmt::format("for {} in [{}, {}){}:", loop.var.name, Print(loop.begin),
                               Print(loop.end),
                               loop.step == 1 ? "" : fmt::format(" step {}", loop.step)));
              PrintBlock(loop.body, depth + 1, out);
            },
            [&](const If& branch) {
              line(fmt::format("if {}:", Print(branch.condition)));
              PrintBlock(branch.body, depth + 1, out);
            },
            [&](const Alloc& alloc) {
              line(alloc.buffer.space == Space::kShared
                       ? fmt::format("shared {}[{}]", alloc.buffer.name, alloc.count)
                       : fmt::format("register {} : {}", alloc.buffer.name, alloc.type.lanes));
            },
            [&](const Assembly& code) {
              std::vector<std::string> operands;
              for (const auto& [index, buffer] : code.operands)
                operands.push_back(buffer ? "&" + PrintAccess(*buffer, index, 1, 1) : Print(index));
              for (const Assembly::Pinned& own : code.registers)
                operands.push_back(fmt::format("{} in {}", own.buffer.name, own.name));
              line(fmt::format("assembly({}):", Join(operands, ", ")));
              for (const std::string& instruction : Split(Trim(code.text), '\n'))
                line("  " + instruction);
            },
            [&](const Barrier& /*barrier*/) { line("barrier"); },
            [&](const Fail& fail) { line(fmt::format("fail {}", fail.status)); },
        },
        stmt.node);
  }
}

}  // namespace

std::string Print(const Kernel& kernel) {
  std::vector<std::string> bindings;
  for (const Buffer& binding : kernel.bindings) {
    const bool is_float = binding.element == Scalar::kF32;
    bindings.push_back(is_float ? binding.name
                                : fmt::format("{} {}", Name(binding.element), binding.name));
  }
  std::string out =
      fmt::format("kernel {}({}){}:\n", kernel.name, Join(bindings, ", "),
                  kernel.threads == 1 ? "" : fmt::format(" on {} threads", kernel.threads));
  PrintBlock(kernel.body, 1, out);
  return out;
}

}  // namespace tiletune::ir
