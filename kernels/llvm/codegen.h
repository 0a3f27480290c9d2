#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace tiletune {

// LLVM's code generator for one architecture and set of features. It is tuned for no particular
// core, so that an image depends only on the instruction set. For one thread of a process at a
// time.
class CodeGenerator {
 public:
  CodeGenerator(const std::string& triple, std::string_view features);
  ~CodeGenerator();

  // Gives the module this machine's triple and data layout.
  void Adopt(llvm::Module& module) const;

  // For glue. A kernel is scheduled already.
  void Optimise(llvm::Module& module) const;

  std::string Object(llvm::Module& module) const { return Emit(module, false); }
  std::string Assembly(llvm::Module& module) const { return Emit(module, true); }

 private:
  std::string Emit(llvm::Module& module, bool as_text) const;

  std::unique_ptr<llvm::TargetMachine> machine_;
};

}  // namespace tiletune
