#include "kernels/spirv/glsl.h"

#include <algorithm>
#include <map>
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
std::string Identifier(std::string name, int id) {
  std::erase(name, '\'');
  return fmt::format("{}_{}", name, id);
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
    const int64_t factor = AsConstant(product->args[1]).value_or(1);
    if (factor % lanes == 0) return product->args[0] * (factor / lanes);
  }
  return index / lanes;
}

class Writer {
 public:
  explicit Writer(const Isa& isa) : types_(isa) {}

  std::string Write(const ir::Kernel& kernel) {
    Line("uint {} = first_item + gl_WorkGroupID.x;", Name(kernel.item));
    Line("uint {} = gl_LocalInvocationID.x;", Name(kernel.slot));
    Line("uint {} = pass;", Name(kernel.pass));
    Emit(kernel.body);

    std::string head = fmt::format(
        "#version 450\n"
        "{}"
        "// {}\n"
        "layout(local_size_x = {}) in;\n"
        "layout(push_constant) uniform Dispatch {{ uint first_item; uint pass; }};\n",
        types_.Preamble(), kernel.name, kernel.threads);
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

  static std::string Name(const auto& named) { return Identifier(named.name, named.id); }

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
    Line("{}{} {} = {};", is_precise_ ? "precise " : "", types_.Name(let.value.type()),
         Name(let.var), Text(let.value));
    is_precise_ = false;
  }

  void Emit(const ir::Store& store) {
    uses_[store.buffer.id].is_written = true;
    const ir::Type type = store.value.type();
    if (store.buffer.space != ir::Space::kGlobal) {
      Line("{} = {};", Access(store.buffer, store.index, type, store.live), Text(store.value));
      return;
    }
    const std::string index = VectorIndex(store.buffer, store.index, type, store.live);
    Line("{}", types_.Store(type, Name(store.buffer), index, Text(store.value)));
  }

  void Emit(const ir::Prefetch& /*hint*/) {}

  void Emit(const ir::For& loop) {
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

  // As the operand of an operator.
  std::string Term(const Expr& e) {
    const bool is_whole =
        !std::holds_alternative<ir::Apply>(e.node()) || AsApply(e, Op::kShuffle) != nullptr;
    return is_whole ? Text(e) : "(" + Text(e) + ")";
  }

  std::string Literal(const ir::Const& constant, ir::Type type) const {
    if (const auto* real = std::get_if<float>(&constant.value)) {
      return fmt::format("{}({:#})", types_.Name(type), *real);
    }
    const int64_t index = std::get<int64_t>(constant.value);
    if (type == ir::kBool) return index != 0 ? "true" : "false";
    if (type.scalar == ir::Scalar::kI32) return fmt::format("{}({})", types_.Name(type), index);
    Require(index >= 0 && index <= UINT32_MAX, "an index is out of GLSL's range");
    return fmt::format("{}u", index);
  }

  std::string Access(const ir::Buffer& buffer, const Expr& index, ir::Type type, int live) {
    if (buffer.space == ir::Space::kRegister) return Name(buffer);
    const std::string at = VectorIndex(buffer, index, type, live);
    if (buffer.space == ir::Space::kShared) return fmt::format("{}[{}]", Name(buffer), at);
    return types_.Load(type, Name(buffer), at);
  }

  std::string VectorIndex(const ir::Buffer& buffer, const Expr& index, ir::Type type, int live) {
    const int before = std::exchange(uses_[buffer.id].lanes, type.lanes);
    Require(live == type.lanes && (before == 0 || before == live), "accesses differ in width");
    return Text(InVectors(index, live));
  }

  std::string Text(const ir::Apply& apply, ir::Type type) {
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
    switch (apply.op) {
      case Op::kAdd: return infix('+');
      case Op::kSub: return infix('-');
      case Op::kMul: return infix('*');
      case Op::kDiv: return infix('/');
      case Op::kMod: return infix('%');
      // GLSL's own leave the fate of a NaN open.
      case Op::kMin: return !IsReal(type.scalar) ? call("min") : Text(Select(y < x, y, x));
      case Op::kMax: return !IsReal(type.scalar) ? call("max") : Text(Select(x < y, y, x));
      case Op::kLess: return type.lanes == 1 ? infix('<') : call("lessThan");
      case Op::kNegate: return "-" + Term(x);
      case Op::kAbs: return call("abs");
      case Op::kPowerOfTwo:
        return fmt::format("intBitsToFloat(({}({}) + 127) << 23)",
                           type.lanes == 1 ? "int" : "i" + types_.Name(type), Text(x));
      case Op::kRound: return fmt::format("{}({})", types_.Name(type), call("roundEven"));
      case Op::kSelect:
        return x.type().lanes == 1
                   ? fmt::format("{} ? {} : {}", Term(x), Term(y), Term(apply.args[2]))
                   : fmt::format("mix({}, {}, {})", Text(apply.args[2]), Text(y), Text(x));
      // glslang does not pass `precise` on to an fma.
      case Op::kFma: return is_precise_ ? Text(x * y + apply.args[2]) : call("fma");
      case Op::kDot: return types_.Dot(x.type(), Text(x), Text(y), Term(apply.args[2]));
      case Op::kCast: return types_.Cast(x.type(), type, Text(x));
      case Op::kBitcast:
        Require(types_.Name(x.type()) == types_.Name(type), "shaders only take bytes as words");
        return Text(x);
      case Op::kShuffle: return Shuffle(apply, type);
      case Op::kEqual:
      case Op::kAnd:
      case Op::kOr:
      case Op::kXor:
      case Op::kSqrt:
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
    return width == 1 ? Text(source) : Term(source) + '.' + "xyzw"[within];
  }

  GlslTypes types_;
  std::string body_;
  size_t depth_ = 1;
  bool is_precise_ = false;
  // By buffer id.
  std::map<int, Use> uses_;
  std::vector<ir::Alloc> shared_;
};

}  // namespace

std::string WriteGlsl(const ir::Kernel& kernel, const Isa& isa) {
  return Writer(isa).Write(kernel);
}

}  // namespace tiletune
