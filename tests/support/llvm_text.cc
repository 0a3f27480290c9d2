#include "tests/support/llvm_text.h"

#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/SourceMgr.h>

#include "common/error.h"
#include "kernels/llvm/codegen.h"

namespace tiletune {

std::string CompileLlvmText(const std::string& text, const std::string& triple) {
  const CodeGenerator generator(triple, "");
  llvm::LLVMContext context;
  llvm::SMDiagnostic problem;
  const std::unique_ptr<llvm::Module> module = llvm::parseAssemblyString(text, problem, context);
  if (!module) throw JobError("invalid LLVM IR: {}", problem.getMessage().str());
  generator.Adopt(*module);
  return generator.Object(*module);
}

}  // namespace tiletune
