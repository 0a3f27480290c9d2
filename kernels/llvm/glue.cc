#include "kernels/llvm/glue.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "common/overloaded.h"
#include "kernels/llvm/codegen.h"

namespace tiletune {
namespace {

using llvm::GlobalValue;

class Glue {
 public:
  Glue(std::string_view bitcode, const std::string& triple)
      : generator_(triple, ""),
        module_(bitcode.empty()
                    ? std::make_unique<llvm::Module>("", context_)
                    : llvm::cantFail(llvm::parseBitcodeFile({bitcode, "glue"}, context_))) {
    generator_.Adopt(*module_);
    // Clang's choice would override the generator's, which keeps clear of what any system reserves.
    for (llvm::Function& function : *module_) {
      function.removeFnAttr("target-cpu");
      function.removeFnAttr("target-features");
    }
  }

  void Specialise(const Fields& table, std::span<const GlueExport> exports) {
    llvm::GlobalVariable* const declared = module_->getGlobalVariable("kTable");
    declared->replaceAllUsesWith(ValueOf(table));
    declared->eraseFromParent();
    for (GlobalValue& value : module_->global_values()) {
      if (!value.isDeclaration() && !value.hasLocalLinkage())
        value.setLinkage(GlobalValue::InternalLinkage);
    }
    // The glue's own names give way to the user's.
    std::vector<llvm::Function*> functions;
    for (const GlueExport& entry : exports)
      functions.push_back(module_->getFunction(entry.function));
    for (GlobalValue& value : module_->global_values()) {
      if (value.hasLocalLinkage()) value.setName("glue." + value.getName());
    }
    for (size_t i = 0; const auto& [name, symbol, parameters] : exports) {
      llvm::Function* const exported =
          parameters.empty() ? functions[i] : Wrap(functions[i], parameters);
      exported->setName(symbol);
      exported->setLinkage(GlobalValue::ExternalLinkage);
      ++i;
    }
  }

  std::string Compile() {
    generator_.Optimise(*module_);
    // Only now, as the optimiser would take them for functions that never return.
    for (const auto& [name, image] : images_) {
      llvm::Function* const kernel = module_->getFunction(name);
      if (kernel == nullptr) continue;
      kernel->setLinkage(GlobalValue::InternalLinkage);
      kernel->addFnAttr(llvm::Attribute::Naked);
      // An aarch64 image finds its constants by page, so it must start one.
      kernel->setAlignment(llvm::Align(4096));
      kernel->setPrologueData(
          llvm::ConstantDataArray::get(context_, llvm::ArrayRef(image.data(), image.size())));
      llvm::IRBuilder<>(llvm::BasicBlock::Create(context_, "", kernel)).CreateUnreachable();
    }
    return generator_.Object(*module_);
  }

 private:
  llvm::PointerType* Pointer() { return llvm::PointerType::get(context_, 0); }

  llvm::Constant* AddressOf(llvm::Constant* value, int alignment = 0) {
    auto* const global = new llvm::GlobalVariable(*module_, value->getType(), true,
                                                  GlobalValue::PrivateLinkage, value);
    global->setAlignment(llvm::MaybeAlign(alignment));
    return global;
  }

  llvm::Constant* ValueOf(const Field& field) {
    return std::visit(
        Overloaded{
            [&](int64_t number) -> llvm::Constant* {
              return llvm::ConstantInt::get(module_->getDataLayout().getIntPtrType(context_),
                                            number);
            },
            [&](const std::string& text) {
              return AddressOf(llvm::ConstantDataArray::getString(context_, text));
            },
            [&](Image image) {
              return Declare(
                  images_.emplace_back(fmt::format("kernel.{}", images_.size()), image).first);
            },
            [&](const External& external) { return Declare(external.symbol); },
            [&](Data data) {
              return AddressOf(llvm::ConstantDataArray::getString(context_, data.bytes, false), 64);
            },
            [&](const Fields& fields) {
              std::vector<llvm::Constant*> values;
              for (const Field& own : fields) values.push_back(ValueOf(own));
              return AddressOf(llvm::ConstantStruct::getAnon(context_, values));
            }},
        static_cast<const Field::variant&>(field));
  }

  llvm::Constant* Declare(const std::string& name) {
    llvm::Type* const word = module_->getDataLayout().getIntPtrType(context_);
    auto* const type =
        llvm::FunctionType::get(llvm::Type::getInt32Ty(context_), {Pointer(), word, word}, false);
    llvm::Function* const kernel =
        llvm::Function::Create(type, GlobalValue::ExternalLinkage, name, *module_);
    kernel->setDSOLocal(true);
    kernel->setDoesNotThrow();
    return kernel;
  }

  llvm::Function* Wrap(llvm::Function* function,
                       std::span<const std::optional<Element>> parameters) {
    llvm::IRBuilder<> b(context_);
    const auto type_of = [&](const std::optional<Element>& number) -> llvm::Type* {
      if (!number) return Pointer();
      if (number == Element::kF32) return b.getFloatTy();
      return number == Element::kF64 ? b.getDoubleTy() : b.getIntNTy(8 * TraitsOf(*number).bytes);
    };
    std::vector<llvm::Type*> types;
    std::ranges::transform(parameters, std::back_inserter(types), type_of);
    llvm::Function* const wrapper =
        llvm::Function::Create(llvm::FunctionType::get(function->getReturnType(), types, false),
                               GlobalValue::ExternalLinkage, "", *module_);
    wrapper->addFnAttrs(llvm::AttrBuilder(context_, function->getAttributes().getFnAttrs()));

    b.SetInsertPoint(llvm::BasicBlock::Create(context_, "", wrapper));
    llvm::Value* const array = b.CreateAlloca(Pointer(), b.getInt32(types.size()));
    for (llvm::Argument& argument : wrapper->args()) {
      llvm::Value* address = &argument;
      if (parameters[argument.getArgNo()])
        b.CreateStore(&argument, address = b.CreateAlloca(argument.getType()));
      b.CreateStore(address, b.CreateConstGEP1_32(Pointer(), array, argument.getArgNo()));
    }
    llvm::Value* const result = b.CreateCall(function, {array});
    b.CreateRet(result->getType()->isVoidTy() ? nullptr : result);
    return wrapper;
  }

  const CodeGenerator generator_;
  llvm::LLVMContext context_;
  const std::unique_ptr<llvm::Module> module_;
  std::vector<std::pair<std::string, Image>> images_;
};

}  // namespace

std::string CompileGlue(std::string_view bitcode, const std::string& triple) {
  return Glue(bitcode, triple).Compile();
}

std::string CompileGlue(std::string_view bitcode, const std::string& triple, const Fields& table,
                        std::span<const GlueExport> exports) {
  Glue glue(bitcode, triple);
  glue.Specialise(table, exports);
  return glue.Compile();
}

}  // namespace tiletune
