#pragma once

#include <functional>
#include <string>

#include "kernels/ir/expr.h"
#include "kernels/map/size.h"

namespace tiletune::ir {

// A mutable value. Back ends keep it in a register.
struct Register {
  Buffer buffer;
  Type type;

  Expr Get() const { return {type, Load{buffer, 0, type.lanes}}; }
};

// Records statements in the order of the calls. A body runs once in C++, to record its loop.
// Loops and branches whose fate is already known leave no trace.
class Builder {
 public:
  explicit Builder(std::string kernel_name, int64_t threads = 1);

  Expr item() const { return {kIndex, kernel_.item}; }
  Expr slot() const { return {kIndex, kernel_.slot}; }
  Expr pass() const { return {kIndex, kernel_.pass}; }

  // The start of the program's buffer of this name.
  Address Bind(std::string name, Scalar element = Scalar::kF32);

  // Its value in this run, which is worked out once, at the kernel's start.
  Expr Index(const Size& size);

  // For a GPU's workgroup.
  Address Share(std::string name, Scalar element, int64_t count);
  void Barrier();

  // Evaluates the value here, once.
  Expr Let(std::string name, const Expr& value);
  Address Let(std::string name, const Address& address);

  // Only on a CPU.
  Address Choose(const std::string& name, const Expr& condition, const Address& yes,
                 const Address& no);

  Register Declare(std::string name, const Expr& initial);
  void Set(const Register& target, const Expr& value);

  // Writes the first `live` lanes.
  void Store(const Address& to, const Expr& value, const Expr& live);
  void Prefetch(const Address& address, int level);

  void For(std::string name, const Expr& begin, const Expr& end, int64_t step,
           const std::function<void(const Expr&)>& body);
  void If(const Expr& condition, const std::function<void()>& body);

  // Only on a CPU.
  void Fail(int status);
  void Assemble(Assembly code);

  // Verifies the kernel.
  Kernel Finish();

 private:
  Block Record(const std::function<void()>& body);

  Expr Index(const Size::Atom& atom);

  int next_id_ = 0;
  Kernel kernel_;
  // The sizes so far, less their constants, and the statements that work them out.
  std::vector<std::pair<Size, Expr>> sizes_;
  Block prologue_;
};

}  // namespace tiletune::ir

// The words in which every generator is written.
namespace tiletune {
using ir::Address;
using ir::Builder;
using ir::Expr;
}  // namespace tiletune
