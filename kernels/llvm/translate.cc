#include "kernels/llvm/translate.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <bit>
#include <unordered_map>

#include "common/error.h"
#include "common/overloaded.h"
#include "common/text.h"
#include "kernels/ir/expr.h"
#include "kernels/llvm/narrow_types.h"
#include "kernels/llvm/wide_types.h"

namespace tiletune {
namespace {

using llvm::BasicBlock;
using llvm::Value;

llvm::Align AlignOf(const ir::Buffer& buffer) { return llvm::Align(SizeOf(buffer.element)); }

class Translator {
 public:
  Translator(const Isa& isa, llvm::Module& module)
      : isa_(isa), module_(module), b_(module.getContext()) {}

  void Translate(const ir::Kernel& kernel) {
    function_ = llvm::Function::Create(
        llvm::FunctionType::get(b_.getInt32Ty(), {b_.getPtrTy(), IndexType(), IndexType()}, false),
        llvm::Function::ExternalLinkage, kernel.name, module_);
    function_->setDoesNotThrow();
    function_->setAlignment(llvm::Align(64));
    // Without this LLVM splits 512-bit vectors in two.
    function_->addFnAttr("min-legal-vector-width", std::to_string(isa_.lanes * 32));
    b_.SetInsertPoint(NewBlock("entry"));
    for (size_t i = 0; i < kernel.bindings.size(); ++i) {
      Value* const entry = b_.CreateConstGEP1_64(b_.getPtrTy(), function_->getArg(0), i);
      values_[kernel.bindings[i].id] = b_.CreateLoad(b_.getPtrTy(), entry, kernel.bindings[i].name);
    }
    LoadSymbols(kernel);
    values_[kernel.item.id] = function_->getArg(1);
    values_[kernel.slot.id] = function_->getArg(2);
    values_[kernel.pass.id] = Index(0);
    Emit(kernel.body);
    b_.CreateRet(b_.getInt32(0));

    // The only pass: the generator has done what the others would.
    llvm::DominatorTree dominators(*function_);
    llvm::PromoteMemToReg(registers_, dominators);
  }

 private:
  void LoadSymbols(const ir::Kernel& kernel) {
    if (kernel.symbols.empty()) return;
    Value* const values = b_.CreateLoad(
        b_.getPtrTy(),
        b_.CreateConstGEP1_64(b_.getPtrTy(), function_->getArg(0), kernel.bindings.size()));
    for (size_t i = 0; const auto& [symbol, var] : kernel.symbols) {
      Value* const place = b_.CreateConstGEP1_64(b_.getInt32Ty(), values, i++);
      values_[var.id] = b_.CreateZExt(b_.CreateLoad(b_.getInt32Ty(), place), IndexType());
    }
  }

  void Emit(const ir::Block& block) {
    for (const ir::Stmt& stmt : block) std::visit([&](const auto& node) { Emit(node); }, stmt.node);
  }

  void Emit(const ir::Let& let) {
    Value* const value = values_[let.var.id] = Emit(let.value);
    if (llvm::isa<llvm::Instruction>(value)) value->setName(let.var.name);
  }

  void Emit(const ir::Store& store) {
    Value* const value = Emit(store.value);
    if (store.buffer.space == ir::Space::kRegister) {
      b_.CreateStore(value, values_.at(store.buffer.id));
      return;
    }
    Value* const address = Address(store.buffer, store.index);
    const int lanes = store.value.type().lanes;
    if (NeedsMask(store.live, lanes)) {
      b_.CreateMaskedStore(value, address, AlignOf(store.buffer), Mask(store.live, lanes));
    } else {
      b_.CreateAlignedStore(Resize(value, lanes, FixedCount(store.live)), address,
                            AlignOf(store.buffer));
    }
  }

  void Emit(const ir::Prefetch& hint) {
    constexpr int kRead = 0;
    const int locality = 4 - hint.level;
    constexpr int kData = 1;
    b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {b_.getPtrTy()},
                       {Address(hint.buffer, hint.index), b_.getInt32(kRead), b_.getInt32(locality),
                        b_.getInt32(kData)});
  }

  // Tested at the bottom, the form that the code generator expects its loops in.
  void Emit(const ir::For& loop) {
    Value* const begin = Emit(loop.begin);
    Value* const end = Emit(loop.end);
    BasicBlock* const before = b_.GetInsertBlock();
    BasicBlock* const body = NewBlock("for_" + loop.var.name);
    BasicBlock* const after = NewBlock("after_" + loop.var.name);
    Value* const enters = b_.CreateICmpSLT(begin, end);
    enters == b_.getTrue() ? b_.CreateBr(body) : b_.CreateCondBr(enters, body, after);

    b_.SetInsertPoint(body);
    llvm::PHINode* const index = b_.CreatePHI(IndexType(), 2, loop.var.name);
    values_[loop.var.id] = index;
    Emit(loop.body);
    Value* const next = b_.CreateNSWAdd(index, Index(loop.step));
    index->addIncoming(begin, before);
    index->addIncoming(next, b_.GetInsertBlock());
    b_.CreateCondBr(b_.CreateICmpSLT(next, end), body, after);
    ContinueIn(after);
  }

  void Emit(const ir::If& branch) {
    BasicBlock* const body = NewBlock("then");
    BasicBlock* const after = NewBlock("after_if");
    b_.CreateCondBr(Emit(branch.condition), body, after);
    b_.SetInsertPoint(body);
    Emit(branch.body);
    b_.CreateBr(after);
    ContinueIn(after);
  }

  void Emit(const ir::Barrier& /*barrier*/) { ReportBug("a CPU's items never wait"); }

  void Emit(const ir::Fail& fail) {
    b_.CreateRet(b_.getInt32(fail.status));
    b_.SetInsertPoint(NewBlock("unreached"));
  }

  // Each input is also an output, since the text may change it.
  void Emit(const ir::Assembly& code) {
    std::vector<Value*> inputs;
    std::vector<std::string> constraints(code.operands.size(), "=&r");
    for (const auto& [index, buffer] : code.operands)
      inputs.push_back(buffer ? Address(*buffer, index) : Emit(index));
    for (const auto& [buffer, type, name] : code.registers) {
      inputs.push_back(b_.CreateLoad(TypeOf(type), values_.at(buffer.id)));
      constraints.push_back("={" + name + "}");
    }
    std::vector<llvm::Type*> types;
    for (Value* const input : inputs) {
      constraints.push_back(std::to_string(types.size()));
      types.push_back(input->getType());
    }
    for (const std::string& name : code.clobbers) constraints.push_back("~{" + name + "}");
    auto* const signature =
        llvm::FunctionType::get(llvm::StructType::get(module_.getContext(), types), types, false);
    Value* const results =
        b_.CreateCall(llvm::InlineAsm::get(signature, code.text,
                                           Join(constraints, ",") + ",~{cc},~{memory}", true),
                      inputs);
    for (unsigned i = code.operands.size(); const ir::Assembly::Pinned& own : code.registers)
      b_.CreateStore(b_.CreateExtractValue(results, i++), values_.at(own.buffer.id));
  }

  void Emit(const ir::Alloc& alloc) {
    Require(alloc.buffer.space == ir::Space::kRegister, "a CPU has no shared memory");
    llvm::IRBuilder<> entry(&function_->getEntryBlock(), function_->getEntryBlock().begin());
    values_[alloc.buffer.id] =
        registers_.emplace_back(entry.CreateAlloca(TypeOf(alloc.type), nullptr, alloc.buffer.name));
  }

  void Emit(const ir::Alias& alias) {
    values_[alias.buffer.id] =
        b_.CreateSelect(Emit(alias.condition), values_.at(alias.yes.id), values_.at(alias.no.id));
  }

  Value* Emit(const ir::Expr& e) {
    return std::visit(Overloaded{
                          [&](const ir::Const& constant) { return Emit(constant, e.type()); },
                          [&](const ir::Var& var) { return values_.at(var.id); },
                          [&](const ir::Load& load) { return Emit(load, e.type()); },
                          [&](const ir::Apply& apply) { return Emit(apply, e.type()); },
                      },
                      e.node());
  }

  Value* Emit(const ir::Const& constant, ir::Type type) {
    if (const auto* real = std::get_if<float>(&constant.value)) {
      if (TypeOf(type)->isFPOrFPVectorTy()) return llvm::ConstantFP::get(TypeOf(type), *real);
      Require(*real == 0, "halves that are only bits can only be padded");
      return llvm::Constant::getNullValue(TypeOf(type));
    }
    const int64_t integer = std::get<int64_t>(constant.value);
    if (type.scalar == ir::Scalar::kIndex) return Index(integer);
    return llvm::ConstantInt::get(TypeOf(type), integer, !IsUnsigned(type.scalar));
  }

  Value* Emit(const ir::Load& load, ir::Type type) {
    if (load.buffer.space == ir::Space::kRegister) {
      return b_.CreateLoad(TypeOf(type), values_.at(load.buffer.id));
    }
    Value* const address = Address(load.buffer, load.index);
    if (NeedsMask(load.live, type.lanes)) {
      return b_.CreateMaskedLoad(TypeOf(type), address, AlignOf(load.buffer),
                                 Mask(load.live, type.lanes),
                                 llvm::Constant::getNullValue(TypeOf(type)));
    }
    // For x86 and ARMv7, LLVM would gather neighbouring loads ahead of their use, and a full tile
    // would spill.
    const int live = FixedCount(load.live);
    const bool stays_put = live == type.lanes &&
                           (isa_.arch == "armv7" || (isa_.arch == "x86_64" && live >= isa_.lanes));
    Value* const loaded =
        b_.CreateAlignedLoad(TypeOf({type.scalar, live}), address, AlignOf(load.buffer), stays_put);
    return Resize(loaded, live, type.lanes);
  }

  Value* Emit(const ir::Apply& apply, ir::Type type) {
    std::vector<Value*> args;
    for (const ir::Expr& arg : apply.args) args.push_back(Emit(arg));
    const ir::Scalar from = apply.args[0].type().scalar;
    const bool is_real = IsReal(from);
    const bool never_wraps = from == ir::Scalar::kIndex;
    Value* const x = args.front();
    Value* const y = args.size() > 1 ? args[1] : x;
    switch (apply.op) {
      case ir::Op::kAdd:
        return is_real ? b_.CreateFAdd(x, y) : b_.CreateAdd(x, y, "", false, never_wraps);
      case ir::Op::kSub:
        return is_real ? b_.CreateFSub(x, y) : b_.CreateSub(x, y, "", false, never_wraps);
      case ir::Op::kMul:
        return is_real ? b_.CreateFMul(x, y) : b_.CreateMul(x, y, "", false, never_wraps);
      case ir::Op::kDiv: return is_real ? b_.CreateFDiv(x, y) : Divide(x, y, from);
      case ir::Op::kMod:
        return HasDivision(y) ? b_.CreateURem(x, y)
                              : b_.CreateSub(x, b_.CreateMul(Divide(x, y, from), y));
      case ir::Op::kLess: return Less(x, y, from);
      case ir::Op::kEqual: return is_real ? b_.CreateFCmpOEQ(x, y) : b_.CreateICmpEQ(x, y);
      case ir::Op::kAnd: return b_.CreateAnd(x, y);
      case ir::Op::kOr: return b_.CreateOr(x, y);
      case ir::Op::kXor: return b_.CreateXor(x, y);
      case ir::Op::kShiftLeft: return b_.CreateShl(x, y);
      case ir::Op::kShiftRight: return IsUnsigned(from) ? b_.CreateLShr(x, y) : b_.CreateAShr(x, y);
      case ir::Op::kMin:
        return HasNanMax(x) ? b_.CreateMinimum(x, y) : b_.CreateSelect(Less(y, x, from), y, x);
      case ir::Op::kMax:
        return HasNanMax(x) ? b_.CreateMaximum(x, y) : b_.CreateSelect(Less(x, y, from), y, x);
      case ir::Op::kSqrt: return b_.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, x);
      case ir::Op::kNegate: return b_.CreateFNeg(x);
      case ir::Op::kAbs: return b_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x);
      case ir::Op::kRound: return Round(x, TypeOf(type));
      case ir::Op::kSelect: return b_.CreateSelect(x, y, args[2]);
      case ir::Op::kFma: return b_.CreateIntrinsic(MultiplyAdd(), {x->getType()}, args);
      case ir::Op::kDot:
        return EmitDot(b_, isa_, {x, from}, {y, apply.args[1].type().scalar}, args[2]);
      case ir::Op::kMatrixDot: return EmitMatrixDot(b_, x, y, args[2]);
      case ir::Op::kPermute: return EmitPermute(b_, isa_, x, y);
      case ir::Op::kCast: return Cast(x, from, type);
      case ir::Op::kBitcast: return b_.CreateBitCast(x, TypeOf(type));
      case ir::Op::kShuffle: return Shuffle(x, y, apply.args[0].type().lanes, apply.lanes);
    }
    ReportBug("unknown operation");
  }

  Value* Cast(Value* x, ir::Scalar from, ir::Type to) {
    if (from == ir::Scalar::kF16 && to.scalar == ir::Scalar::kF32) return HalfToFloat(b_, isa_, x);
    if (from == ir::Scalar::kF32 && to.scalar == ir::Scalar::kF16)
      return b_.CreateBitCast(FloatToHalf(b_, isa_, x), TypeOf(to));
    if (from == ir::Scalar::kBf16 && to.scalar == ir::Scalar::kF32) return Bfloat16ToFloat(b_, x);
    if (from == ir::Scalar::kF32 && to.scalar == ir::Scalar::kBf16)
      return FloatToBfloat16(b_, isa_, x);
    const auto is_narrow = [](ir::Scalar scalar) { return IsReal(scalar) && SizeOf(scalar) == 2; };
    Require(!is_narrow(from) && !is_narrow(to.scalar), "narrow reals go by way of floats");
    const bool is_rounded = IsReal(from) && !IsReal(to.scalar);
    if (isa_.pointer_bits == 32 && is_rounded && SizeOf(to.scalar) == 8) return RealToWide(b_, x);
    if (isa_.pointer_bits == 32 && !IsReal(from) && SizeOf(from) == 8 && IsReal(to.scalar))
      return WideToReal(b_, {x, from}, TypeOf(to));
    Value* const cast = b_.CreateCast(
        llvm::CastInst::getCastOpcode(x, !IsUnsigned(from), TypeOf(to), !IsUnsigned(to.scalar)), x,
        TypeOf(to));
    // A real that does not fit would be poison, on which a check of its range would not hold.
    return is_rounded ? b_.CreateFreeze(cast) : cast;
  }

  // By an index. For ARMv7, LLVM would call a library unless that is a constant.
  bool HasDivision(Value* divisor) const {
    return isa_.pointer_bits > 32 || llvm::isa<llvm::Constant>(divisor);
  }

  Value* Divide(Value* x, Value* y, ir::Scalar scalar) {
    if (scalar == ir::Scalar::kIndex)
      return HasDivision(y) ? b_.CreateUDiv(x, y)
                            : DivideWithoutInstruction(b_, {x, ir::Scalar::kU32}, y);
    if (isa_.pointer_bits == 32) return DivideWithoutInstruction(b_, {x, scalar}, y);
    return IsUnsigned(scalar) ? b_.CreateUDiv(x, y) : b_.CreateSDiv(x, y);
  }

  // Left to choose, LLVM never fuses for ARMv7.
  llvm::Intrinsic::ID MultiplyAdd() const {
    return isa_.has_fma && isa_.arch == "armv7" ? llvm::Intrinsic::fma : llvm::Intrinsic::fmuladd;
  }

  // The sum has no bits left for a fraction. Not every level has an instruction for this.
  Value* Round(Value* x, llvm::Type* integers) {
    Value* const rounder = llvm::ConstantFP::get(x->getType(), 0x1.8p23);
    return b_.CreateSub(b_.CreateBitCast(b_.CreateFAdd(x, rounder), integers),
                        b_.CreateBitCast(rounder, integers));
  }

  Value* Less(Value* x, Value* y, ir::Scalar scalar) {
    if (IsReal(scalar)) return b_.CreateFCmpOLT(x, y);
    return IsUnsigned(scalar) ? b_.CreateICmpULT(x, y) : b_.CreateICmpSLT(x, y);
  }

  // ARM's maximum passes on any NaN. That of x86 is a compare and select, and is matched as one.
  bool HasNanMax(Value* x) const {
    return isa_.arch != "x86_64" && x->getType()->isFPOrFPVectorTy() &&
           x->getType()->getScalarSizeInBits() < 64;
  }

  Value* Shuffle(Value* x, Value* y, int lanes, llvm::ArrayRef<int> sources) {
    if (lanes == 1) {
      x = b_.CreateVectorSplat(1, x);
      y = b_.CreateVectorSplat(1, y);
    }
    Value* const shuffled = b_.CreateShuffleVector(x, y, sources);
    return sources.size() == 1 ? b_.CreateExtractElement(shuffled, uint64_t{0}) : shuffled;
  }

  // Drops lanes or adds zeros.
  Value* Resize(Value* value, int from, int to) {
    if (from == to) return value;
    std::vector<int> sources(to);
    for (int lane = 0; lane < to; ++lane) sources[lane] = std::min(lane, from);
    return Shuffle(value, llvm::Constant::getNullValue(value->getType()), from, sources);
  }

  // Otherwise the access is a narrow vector, which LLVM cuts into powers of two.
  bool NeedsMask(const ir::Expr& live, int lanes) const {
    const std::optional<int64_t> count = AsConstant(live);
    return !count || (isa_.has_masks && *count < lanes && !std::has_single_bit<uint64_t>(*count));
  }

  static int FixedCount(const ir::Expr& live) { return static_cast<int>(AsConstant(live).value()); }

  Value* Mask(const ir::Expr& live, int lanes) {
    std::vector<uint32_t> numbers(lanes);
    std::iota(numbers.begin(), numbers.end(), 0);
    Value* const count = b_.CreateTrunc(Emit(live), b_.getInt32Ty());
    return b_.CreateICmpSLT(llvm::ConstantDataVector::get(module_.getContext(), numbers),
                            b_.CreateVectorSplat(lanes, count));
  }

  // The constant term goes last, to end up as the instruction's displacement.
  Value* Address(const ir::Buffer& buffer, const ir::Expr& index) {
    const auto advance = [&](Value* from, const ir::Expr& by) {
      return b_.CreateGEP(TypeOf(buffer.element), from, Emit(by));
    };
    const auto* sum = std::get_if<ir::Apply>(&index.node());
    if (sum == nullptr || sum->op != ir::Op::kAdd) return advance(values_.at(buffer.id), index);
    return advance(Address(buffer, sum->args[0]), sum->args[1]);
  }

  llvm::Type* IndexType() { return b_.getIntNTy(isa_.pointer_bits); }

  Value* Index(int64_t value) {
    if (!llvm::isIntN(isa_.pointer_bits, value)) {
      throw JobError("the shape is too large for a {}-bit processor; use a smaller one",
                     isa_.pointer_bits);
    }
    return llvm::ConstantInt::getSigned(IndexType(), value);
  }

  llvm::Type* TypeOf(ir::Type type) {
    llvm::Type* const scalar = TypeOf(type.scalar);
    return type.lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, type.lanes);
  }

  // Halves that cannot be multiplied are only bits, as is any bfloat16, or LLVM would call a
  // library for them.
  llvm::Type* TypeOf(ir::Scalar scalar) {
    if (scalar == ir::Scalar::kBool) return b_.getInt1Ty();
    if (scalar == ir::Scalar::kIndex) return IndexType();
    if (scalar == ir::Scalar::kF32) return b_.getFloatTy();
    if (scalar == ir::Scalar::kF64) return b_.getDoubleTy();
    if (scalar == ir::Scalar::kF16 && isa_.MultipliesHalves()) return b_.getHalfTy();
    return b_.getIntNTy(8 * SizeOf(scalar));
  }

  BasicBlock* NewBlock(const std::string& name) {
    return BasicBlock::Create(module_.getContext(), name, function_);
  }

  void ContinueIn(BasicBlock* block) {
    block->moveAfter(b_.GetInsertBlock());
    b_.SetInsertPoint(block);
  }

  const Isa& isa_;
  llvm::Module& module_;
  llvm::IRBuilder<> b_;
  llvm::Function* function_ = nullptr;
  std::unordered_map<int, Value*> values_;
  std::vector<llvm::AllocaInst*> registers_;
};

}  // namespace

void Translate(const ir::Kernel& kernel, const Isa& isa, llvm::Module& module) {
  Translator(isa, module).Translate(kernel);
}

}  // namespace tiletune
