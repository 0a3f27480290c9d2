#include "kernels/llvm/compile.h"

#include <llvm-c/Core.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>

#include "common/error.h"
#include "kernels/llvm/codegen.h"
#include "kernels/llvm/link.h"
#include "kernels/llvm/translate.h"

namespace tiletune {
namespace {

struct Translated {
  Translated(const ir::Kernel& kernel, const Target& target)
      : generator(target.isa.Triple(), target.isa.features), module(kernel.name, context) {
    generator.Adopt(module);
    Translate(kernel, target.isa, module);
    std::string complaint;
    llvm::raw_string_ostream stream(complaint);
    if (llvm::verifyModule(module, &stream)) throw JobError("invalid LLVM IR: {}", complaint);
  }

  CodeGenerator generator;
  llvm::LLVMContext context;
  llvm::Module module;
};

}  // namespace

std::string CompileImage(const ir::Kernel& kernel, const Target& target) {
  Translated unit(kernel, target);
  return LinkImage(unit.generator.Object(unit.module));
}

std::string PrintLlvm(const ir::Kernel& kernel, const Target& target) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  Translated(kernel, target).module.print(stream, nullptr);
  return text;
}

std::string PrintAssembly(const ir::Kernel& kernel, const Target& target) {
  Translated unit(kernel, target);
  return unit.generator.Assembly(unit.module);
}

std::string LlvmVersion() {
  std::array<unsigned, 3> parts{};
  LLVMGetVersion(&parts[0], &parts[1], &parts[2]);
  return fmt::format("{}", fmt::join(parts, "."));
}

}  // namespace tiletune
