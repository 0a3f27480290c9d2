#include "kernels/spirv/glsl.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>
#include <vector>

#include "common/error.h"
#include "common/overloaded.h"
#include "common/text.h"
#include "kernels/ir/expr.h"
#include "kernels/spirv/glsl_types.h"

namespace tiletune {
namespace {

using ir::Expr;
using ir::Op;

// The id keeps a name clear of other scopes' and of keywords.
std::string Name(const auto& named) {
  std::string name = named.name;
  std::erase(name, '\'');
  return fmt::format("{}_{}", name, named.id);
}

const ir::Apply* AsApply(const Expr& e, Op op) {
  const auto* apply = std::get_if<ir::Apply>(&e.node());
  return apply != nullptr && apply->op == op ? apply : nullptr;
}

// Term by term, so that constants stay displacements. Each term of an aligned index is aligned.
Expr InVectors(const Expr& index, int lanes) {
  if (const ir::Apply* sum = AsApply(index, Op::kAdd)) {
    const std::optional<int64_t> constant = AsConstant(sum->args[1]);
    if (!constant || *constant % lanes == 0) {
      return InVectors(sum->args[0], lanes) + InVectors(sum->args[1], lanes);
    }
  }
  if (const ir::Apply* product = AsApply(index, Op::kMul)) {
    const std::optional<int64_t> factor = AsConstant(product->args[1]);
    if (factor && *factor % lanes == 0) return product->args[0] * (*factor / lanes);
  }
  return index / lanes;
}

// Bytes are packed, so they are widened for all that takes them lane by lane.
std::optional<Expr> AsInts(ir::Apply apply, ir::Type type) {
  const bool takes_words =
      apply.op == Op::kCast || apply.op == Op::kBitcast || apply.op == Op::kDot;
  if (takes_words || !IsBytes(apply.args.back().type())) return std::nullopt;
  for (Expr& arg : apply.args) {
    if (IsBytes(arg.type())) arg = Cast(arg, ir::Scalar::kI32);
  }
  if (!IsBytes(type)) return Expr(type, apply);
  return Cast(Expr({ir::Scalar::kI32, type.lanes}, apply), type.scalar);
}

class Writer {
 public:
  // The buffers with these ids are accessed lane by lane.
  Writer(const Target& target, std::set<int> mixed)
      : isa_(target.isa),
        keeps_loops_(target.gpu->registers > 0),
        types_(isa_),
        mixed_(std::move(mixed)) {}

  // Those that it was given, and those whose accesses it has found to differ in width.
  const std::set<int>& mixed() const { return mixed_; }

  std::string Write(const ir::Kernel& kernel) {
    Line("uint {} = first_item + gl_WorkGroupID.x;", Name(kernel.item));
    Line("uint {} = gl_LocalInvocationID.x;", Name(kernel.slot));
    Line("uint {} = pass;", Name(kernel.pass));
    std::string symbols;
    for (const auto& [symbol, var] : kernel.symbols) symbols += fmt::format("uint {}; ", Name(var));
    Emit(kernel.body);

    std::string head = fmt::format(
        "#version 450\n"
        "{}{}"
        "// {}\n"
        "layout(local_size_x = {}) in;\n"
        "layout(push_constant) uniform Dispatch {{ uint first_item; uint pass; {}}};\n",
        keeps_loops_ ? "#extension GL_EXT_control_flow_attributes : require\n" : "",
        types_.Preamble(), kernel.name, kernel.threads, symbols);
    for (size_t i = 0; i < kernel.bindings.size(); ++i) {
      const Use& use = uses_[kernel.bindings[i].id];
      head += fmt::format("layout(binding = {0}) restrict {1}buffer Binding{0} {{ {2} {3}[]; }};\n",
                          i, use.is_written ? "" : "readonly ",
                          types_.StoredName(use.Of(kernel.bindings[i])), Name(kernel.bindings[i]));
    }
    for (const ir::Alloc& alloc : shared_) {
      const ir::Type element = uses_[alloc.buffer.id].Of(alloc.buffer);
      head += fmt::format("shared {} {}[{}];\n", types_.Name(element), Name(alloc.buffer),
                          alloc.count / element.lanes);
    }
    return fmt::format("{}\nvoid main() {{\n{}}}\n", head, body_);
  }

 private:
  struct Use {
    int lanes = 0;
    bool is_written = false;

    ir::Type Of(const ir::Buffer& buffer) const { return {buffer.element, std::max(lanes, 1)}; }
  };

  template <typename... Args>
  void Line(fmt::format_string<Args...> format, Args&&... args) {
    body_.append(2 * depth_, ' ').append(fmt::format(format, std::forward<Args>(args)...)) += '\n';
  }

  void Emit(const ir::Block& block) {
    for (const ir::Stmt& stmt : block) std::visit([&](const auto& node) { Emit(node); }, stmt.node);
  }

  void EmitNested(const ir::Block& block) {
    ++depth_;
    Emit(block);
    --depth_;
    Line("}}");
  }

  // Drivers rearrange arithmetic that is not `precise`, which would undo the activations' rounding.
  void Emit(const ir::Let& let) {
    is_precise_ = let.value.type().scalar == ir::Scalar::kF32 &&
                  std::holds_alternative<ir::Apply>(let.value.node()) &&
                  AsApply(let.value, Op::kShuffle) == nullptr &&
                  AsApply(let.value, Op::kCast) == nullptr;
    const ir::Type type = let.value.type();
    Line("{}{} {} = {};", is_precise_ ? "precise " : "", types_.Name(type), Name(let.var),
         Text(let.value));
    is_precise_ = false;
  }

  void Emit(const ir::Store& store) {
    uses_[store.buffer.id].is_written = true;
    const ir::Type type = store.value.type();
    if (type.lanes > 1 && mixed_.contains(store.buffer.id)) {
      for (int lane = 0; lane < type.lanes; ++lane)
        Emit(ir::Store{store.buffer, store.index + lane, Slice(store.value, lane, 1), 1});
      return;
    }
    if (store.buffer.space != ir::Space::kGlobal) {
      Line("{} = {};", Access(store.buffer, store.index, type, store.live), Text(store.value));
      return;
    }
    const std::string index = VectorIndex(store.buffer, store.index, type, store.live);
    Line("{}", types_.Store(type, Name(store.buffer), index, Unrounded(store.value)));
  }

  void Emit(const ir::Prefetch& /*hint*/) {}

  void Emit(const ir::Alias& /*alias*/) { ReportBug("a shader has no pointers"); }

  void Emit(const ir::For& loop) {
    if (keeps_loops_) Line("[[dont_unroll]]");
    Line("for (uint {0} = {1}; {0} < {2}; {0} += {3}u) {{", Name(loop.var), Text(loop.begin),
         Text(loop.end), loop.step);
    EmitNested(loop.body);
  }

  void Emit(const ir::If& branch) {
    Line("if ({}) {{", Text(branch.condition));
    EmitNested(branch.body);
  }

  void Emit(const ir::Alloc& alloc) {
    if (alloc.buffer.space == ir::Space::kShared) return shared_.push_back(alloc);
    Line("{} {};", types_.Name(alloc.type), Name(alloc.buffer));
  }

  // In GLSL for Vulkan this orders shared memory too.
  void Emit(const ir::Barrier& /*barrier*/) { Line("barrier();"); }

  void Emit(const ir::Assembly& /*code*/) { ReportBug("a shader has no assembly"); }
  void Emit(const ir::Fail& /*fail*/) { ReportBug("a shader has no status"); }

  std::string Text(const Expr& e) {
    return std::visit(Overloaded{
                          [&](const ir::Const& constant) { return Literal(constant, e.type()); },
                          [&](const ir::Var& var) { return Name(var); },
                          [&](const ir::Load& load) {
                            return Access(load.buffer, load.index, e.type(), load.live);
                          },
                          [&](const ir::Apply& apply) { return Text(apply, e.type()); },
                      },
                      e.node());
  }

  bool IsHeldAsFloat(ir::Type type) const {
    return type.scalar == ir::Scalar::kF16 && !isa_.MultipliesHalves();
  }

  // For a store to a buffer, which rounds halves itself.
  std::string Unrounded(const Expr& e) {
    const ir::Apply* cast = AsApply(e, Op::kCast);
    if (cast == nullptr || !IsHeldAsFloat(e.type())) return Text(e);
    return types_.Cast(cast->args[0].type(), e.type(), Text(cast->args[0]));
  }

  // As the operand of an operator.
  std::string Term(const Expr& e) {
    const bool is_whole =
        !std::holds_alternative<ir::Apply>(e.node()) || AsApply(e, Op::kShuffle) != nullptr;
    return is_whole ? Text(e) : "(" + Text(e) + ")";
  }

  std::string Literal(const ir::Const& constant, ir::Type type) const {
    if (const auto* real = std::get_if<float>(&constant.value)) {
      if (std::isfinite(*real)) return fmt::format("{}({:#})", types_.Name(type), *real);
      return fmt::format("{}(uintBitsToFloat({}u))", types_.Name(type),
                         std::bit_cast<uint32_t>(*real));
    }
    int64_t whole = std::get<int64_t>(constant.value);
    if (type == ir::kBool) return whole != 0 ? "true" : "false";
    if (IsBytes(type)) whole = static_cast<int32_t>((whole & 0xff) * 0x01010101);
    if (type != ir::kIndex) return fmt::format("{}({})", types_.Name(type), whole);
    Require(whole >= INT32_MIN && whole <= UINT32_MAX, "an index is out of GLSL's range");
    return fmt::format("{}u", static_cast<uint32_t>(whole));
  }

  std::string Access(const ir::Buffer& buffer, const Expr& index, ir::Type type, const Expr& live) {
    if (buffer.space == ir::Space::kRegister) return Name(buffer);
    if (type.lanes > 1 && mixed_.contains(buffer.id)) {
      return Text(ir::Gather(
          type.lanes, [&](int lane) { return ir::LoadVector({buffer, index + lane}, 1, 1); }));
    }
    const std::string at = VectorIndex(buffer, index, type, live);
    if (buffer.space == ir::Space::kShared) return fmt::format("{}[{}]", Name(buffer), at);
    return types_.Load(type, Name(buffer), at);
  }

  std::string VectorIndex(const ir::Buffer& buffer, const Expr& index, ir::Type type,
                          const Expr& live) {
    Use& use = uses_[buffer.id];
    if (use.lanes != 0 && use.lanes != type.lanes) mixed_.insert(buffer.id);
    use.lanes = type.lanes;
    Require(AsConstant(live) == type.lanes, "a shader's vectors are whole");
    return Text(InVectors(index, type.lanes));
  }

  std::string Text(const ir::Apply& apply, ir::Type type) {
    if (const std::optional<Expr> widened = AsInts(apply, type)) return Text(*widened);
    const Expr& x = apply.args.front();
    const Expr& y = apply.args.size() > 1 ? apply.args[1] : x;
    const auto infix = [&](char symbol) {
      return fmt::format("{} {} {}", Term(x), symbol, Term(y));
    };
    const auto call = [&](std::string_view function) {
      std::vector<std::string> args;
      for (const Expr& arg : apply.args) args.push_back(Text(arg));
      return fmt::format("{}({})", function, Join(args, ", "));
    };
    const auto logic = [&](char symbol) {
      if (type.scalar != ir::Scalar::kBool) return infix(symbol);
      if (type.lanes == 1) return fmt::format("{0} {1}{1} {2}", Term(x), symbol, Term(y));
      return fmt::format("bvec{0}(ivec{0}({1}) {2} ivec{0}({3}))", type.lanes, Text(x), symbol,
                         Text(y));
    };
    const auto extreme = [&](const char* name, char of_bools) {
      return type.scalar == ir::Scalar::kBool ? logic(of_bools) : call(name);
    };
    switch (apply.op) {
      case Op::kAdd: return infix('+');
      case Op::kSub: return infix('-');
      case Op::kMul: return infix('*');
      case Op::kDiv: return infix('/');
      case Op::kMod: return infix('%');
      // GLSL's own leave the fate of a NaN open.
      case Op::kMin: return !IsReal(type.scalar) ? extreme("min", '&') : Text(Select(y < x, y, x));
      case Op::kMax: return !IsReal(type.scalar) ? extreme("max", '|') : Text(Select(x < y, y, x));
      case Op::kLess: return type.lanes == 1 ? infix('<') : call("lessThan");
      case Op::kEqual:
        return type.lanes == 1 ? fmt::format("{} == {}", Term(x), Term(y)) : call("equal");
      case Op::kAnd: return logic('&');
      case Op::kOr: return logic('|');
      case Op::kXor: return logic('^');
      case Op::kShiftLeft: return fmt::format("{} << {}", Term(x), Term(y));
      case Op::kShiftRight: return fmt::format("{} >> {}", Term(x), Term(y));
      case Op::kSqrt: return call("sqrt");
      case Op::kNegate: return "-" + Term(x);
      case Op::kAbs: return call("abs");
      case Op::kRound: return fmt::format("{}({})", types_.Name(type), call("roundEven"));
      case Op::kSelect:
        return x.type().lanes == 1
                   ? fmt::format("{} ? {} : {}", Term(x), Term(y), Term(apply.args[2]))
                   : fmt::format("mix({}, {}, {})", Text(apply.args[2]), Text(y), Text(x));
      // glslang does not pass `precise` on to an fma.
      case Op::kFma: return is_precise_ ? Text(x * y + apply.args[2]) : call("fma");
      case Op::kDot: return types_.Dot(x.type(), Text(x), Text(y), Term(apply.args[2]));
      case Op::kCast: {
        const std::string cast = types_.Cast(x.type(), type, Text(x));
        return IsHeldAsFloat(type) ? types_.RoundToHalves(type, cast) : cast;
      }
      case Op::kBitcast: return types_.Bitcast(x.type(), type, Text(x));
      case Op::kShuffle: return Shuffle(apply, type);
      case Op::kPermute:
      case Op::kMatrixDot: break;
    }
    ReportBug("shaders have no such operation");
  }

  std::string Shuffle(const ir::Apply& shuffle, ir::Type type) {
    std::vector<std::string> lanes;
    for (int lane = 0; lane < type.lanes; ++lane) lanes.push_back(Lane(shuffle, lane));
    if (type.lanes == 1) return lanes[0];
    if (std::ranges::count(lanes, lanes[0]) == type.lanes) lanes.resize(1);
    return fmt::format("{}({})", types_.Name(type), Join(lanes, ", "));
  }

  // Traced through any shuffles beneath.
  std::string Lane(const ir::Apply& shuffle, int lane) {
    const int width = shuffle.args[0].type().lanes;
    const Expr& source = shuffle.args[shuffle.lanes[lane] / width];
    const int within = shuffle.lanes[lane] % width;
    if (const ir::Apply* inner = AsApply(source, Op::kShuffle)) return Lane(*inner, within);
    return width == 1 ? Term(source) : Term(source) + '.' + "xyzw"[within];
  }

  const Isa& isa_;
  // A phone's compiler would unroll a short loop, start all its loads at once, and spill them.
  const bool keeps_loops_;
  GlslTypes types_;
  std::set<int> mixed_;
  std::string body_;
  size_t depth_ = 1;
  bool is_precise_ = false;
  // By buffer id.
  std::map<int, Use> uses_;
  std::vector<ir::Alloc> shared_;
};

}  // namespace

std::string WriteGlsl(const ir::Kernel& kernel, const Target& target) {
  Writer first(target, {});
  const std::string text = first.Write(kernel);
  return first.mixed().empty() ? text : Writer(target, first.mixed()).Write(kernel);
}

}  // namespace tiletune
