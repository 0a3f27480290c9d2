// The whole IR. Generators write loops that are already scheduled and vectorised, so it has no
// passes: a back end translates it node by node.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace tiletune::ir {

// clang-format off
enum class Scalar : uint8_t {
  kBool, kIndex, kF32, kF16, kBf16, kF64, kI8, kI16, kI32, kI64, kU8, kU16, kU32, kU64
};
// clang-format on

constexpr bool IsReal(Scalar scalar) { return scalar >= Scalar::kF32 && scalar <= Scalar::kF64; }
constexpr bool IsUnsigned(Scalar scalar) {
  return scalar == Scalar::kBool || scalar >= Scalar::kU8;
}

// In memory, where there are no conditions and no indices.
constexpr int SizeOf(Scalar scalar) {
  using enum Scalar;
  if (scalar == kI8 || scalar == kU8) return 1;
  if (scalar == kF16 || scalar == kBf16 || scalar == kI16 || scalar == kU16) return 2;
  return scalar == kF64 || scalar == kI64 || scalar == kU64 ? 8 : 4;
}

struct Type {
  Scalar scalar = Scalar::kIndex;
  int lanes = 1;

  bool operator==(const Type&) const = default;
};

inline constexpr Type kBool{Scalar::kBool};
inline constexpr Type kIndex{Scalar::kIndex};
constexpr Type F32(int lanes) { return {Scalar::kF32, lanes}; }

enum class Space : uint8_t {
  // Behind one of the kernel's bindings.
  kGlobal,
  // What the threads of one GPU workgroup share.
  kShared,
  // One mutable value.
  kRegister,
};

// Buffers and variables are told apart by id. Names are for people.
struct Buffer {
  int id = 0;
  std::string name;
  Space space = Space::kGlobal;
  Scalar element = Scalar::kF32;
};

enum class Op : uint8_t {
  // Integers wrap round, but indices must not.
  kAdd,
  kSub,
  kMul,
  // Indices are never negative here. A quotient of integers is rounded towards 0, and must exist.
  kDiv,
  kMod,
  // A NaN in the first operand is the result. The second must not be NaN.
  kMin,
  kMax,
  kLess,
  kEqual,
  // On conditions, or on each bit of integers.
  kAnd,
  kOr,
  kXor,
  // By fewer bits than a lane has. Signed integers keep their sign as they move right.
  kShiftLeft,
  kShiftRight,
  kNegate,
  kAbs,
  kSqrt,
  // The nearest int32, or of two the even one, to a float that is below 2^22 in size.
  kRound,
  // condition ? a : b, lane by lane or for all at once.
  kSelect,
  // a * b + c, with one rounding where the processor can.
  kFma,
  // The same for integers and bfloat16, where a and b may be narrower and have several lanes for
  // each of c's. Lane i gains all the products of its own. Of bytes, two neighbouring products must
  // fit in 16 bits together, and a must not be -128, unless the processor has a dot product.
  kDot,
  // a and b are two rows of eight bytes each, and lane 2i + j of c gains a's row i times b's row j.
  kMatrixDot,
  // To another type, lane by lane. Reals are rounded to the nearest, and integers cut short. A real
  // loses its fraction as it becomes an integer, and is any at all if it does not fit. A denormal
  // may become 0 as a bfloat16.
  kCast,
  // The same bits as another type, with the first lane in the lowest.
  kBitcast,
  // Lane i of the result is lane lanes[i] of the operands laid end to end.
  kShuffle,
  // Lane i of the result is lane b[i] of a, which is 16 bytes. Only where the Isa permutes bytes.
  kPermute,
};

struct ExprNode;

// Immutable, and evaluated wherever it is used. expr.h makes them.
class Expr {
 public:
  Expr(Type type, ExprNode node);
  Expr(int64_t index);  // NOLINT(google-explicit-constructor): lets index arithmetic read plainly.

  Type type() const { return type_; }
  const ExprNode& node() const { return *node_; }

 private:
  Type type_;
  std::shared_ptr<const ExprNode> node_;
};

// clang-format off
// The same in every lane.
struct Const { std::variant<int64_t, float> value; };
struct Var { int id; std::string name; };
// Reads `live` lanes and no memory beyond them; the other lanes are zero. Only on a CPU may
// that count be known only at run time.
struct Load { Buffer buffer; Expr index; Expr live; };
struct Apply { Op op; std::vector<Expr> args; std::vector<int> lanes; };
struct ExprNode : std::variant<Const, Var, Load, Apply> { using variant::variant; };

struct Stmt;
using Block = std::vector<Stmt>;

// What a Let or an Alloc declares lasts to the end of its block.
struct Let { Var var; Expr value; };
struct Store { Buffer buffer; Expr index; Expr value; Expr live; };
// A hint to bring a line into the cache of that level, 1 or 2. Any address will do.
struct Prefetch { Buffer buffer; Expr index; int level; };
struct For { Var var; Expr begin; Expr end; int64_t step; Block body; };
struct If { Expr condition; Block body; };
struct Alloc { Buffer buffer; Type type; int64_t count = 1; };
// On a CPU, another name for whichever of two bindings the condition picks.
struct Alias { Buffer buffer; Expr condition; Buffer yes; Buffer no; };
// Waits for all of the workgroup's threads, and for their stores to shared memory.
struct Barrier {};
// Ends the item, whose input is bad. The status is not 0.
struct Fail { int status; };
// On a CPU, instructions that LLVM cannot be made to choose, or to keep in order. $0, $1 and so on
// are general registers that start as the operands: each an index, or an address in a buffer. The
// text may change those, the flags, any memory, the registers that it names, and the clobbers.
struct Assembly {
  struct Operand { Expr index; std::optional<Buffer> buffer; };
  struct Pinned { Buffer buffer; Type type; std::string name; };
  std::string text;
  std::vector<Operand> operands;
  std::vector<Pinned> registers;
  std::vector<std::string> clobbers;
};
struct Stmt {
  std::variant<Let, Store, Prefetch, For, If, Alloc, Alias, Barrier, Fail, Assembly> node;
};
// clang-format on

// One work item of a step; see program.fbs. On a GPU an item is a workgroup of `threads`, and the
// slot tells them apart.
struct Kernel {
  std::string name;
  std::vector<Buffer> bindings;
  Var item;
  Var slot;
  Var pass;
  int64_t threads = 1;
  // The symbols that it is given, by id.
  std::map<int, Var> symbols;
  Block body;
};

}  // namespace tiletune::ir
