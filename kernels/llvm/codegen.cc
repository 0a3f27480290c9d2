#include "kernels/llvm/codegen.h"

#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <mutex>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

void RegisterTargets() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  LLVMInitializeAArch64AsmParser();
  LLVMInitializeARMTargetInfo();
  LLVMInitializeARMTarget();
  LLVMInitializeARMTargetMC();
  LLVMInitializeARMAsmPrinter();
  LLVMInitializeARMAsmParser();
}

// With 16 registers, LLVM's schedulers hoist loads until a full register tile spills, so the order
// that the generator chose is kept. To reassociate integer sums does the same harm. The switches
// are global, and LLD resets them, so they are set before each use.
void ChooseScheduling(const llvm::Triple& triple, const llvm::Module& module) {
  const auto set_if = [](bool applies, const char* name, const char* value) {
    llvm::cl::Option& option = *llvm::cl::getRegisteredOptions()[name];
    option.reset();
    if (applies) option.addOccurrence(0, option.ArgStr, value);
  };
  set_if(triple.isX86(), "enable-misched", "false");
  const auto adds_pairs = [](const llvm::Function& f) { return f.getName().contains(".pmadd"); };
  set_if(llvm::any_of(module, adds_pairs), "x86-machine-combiner", "false");
  set_if(triple.isARM(), "pre-RA-sched", "source");
}

std::string FeatureString(const llvm::Triple& triple, std::string_view features) {
  std::vector<std::string> flags;
  if (triple.isAArch64()) flags.emplace_back("+reserve-x18");  // Android's.
  // A 64-bit multiply-add straight after a load or a store can go wrong on a Cortex-A53, which has
  // NEON and no extension of it.
  if (triple.isAArch64() && (features.empty() || features == "neon"))
    flags.emplace_back("+fix-cortex-a53-835769");
  if (triple.isARM() && features.empty()) flags.emplace_back("-d32");  // And with it, NEON.
  for (const std::string& feature : Split(features, ',')) {
    // Only assembly uses SME, whose cores all have dot products.
    if (!feature.empty()) flags.push_back(feature.starts_with("sme") ? "+dotprod" : "+" + feature);
  }
  if (features.find("avx512f") != std::string_view::npos) flags.emplace_back("+evex512");
  return Join(flags, ",");
}

}  // namespace

CodeGenerator::CodeGenerator(const std::string& triple, std::string_view features) {
  static std::once_flag registered;
  std::call_once(registered, RegisterTargets);
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr) throw JobError("LLVM has no target {}: {}", triple, error);
  machine_.reset(target->createTargetMachine(triple, "generic",
                                             FeatureString(llvm::Triple(triple), features), {},
                                             llvm::Reloc::PIC_, llvm::CodeModel::Small));
}

CodeGenerator::~CodeGenerator() = default;

void CodeGenerator::Adopt(llvm::Module& module) const {
  module.setTargetTriple(machine_->getTargetTriple().str());
  module.setDataLayout(machine_->createDataLayout());
}

void CodeGenerator::Optimise(llvm::Module& module) const {
  const std::unique_ptr<LLVMOpaquePassBuilderOptions, void (*)(LLVMPassBuilderOptionsRef)> options(
      LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  LLVMErrorRef error =
      LLVMRunPasses(llvm::wrap(&module), "globaldce,default<O2>",
                    reinterpret_cast<LLVMTargetMachineRef>(machine_.get()), options.get());
  Require(error == nullptr, "LLVM cannot optimise");
}

std::string CodeGenerator::Emit(llvm::Module& module, bool as_text) const {
  ChooseScheduling(machine_->getTargetTriple(), module);
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  const auto type =
      as_text ? llvm::CodeGenFileType::AssemblyFile : llvm::CodeGenFileType::ObjectFile;
  Require(!machine_->addPassesToEmitFile(passes, stream, nullptr, type), "LLVM cannot emit code");
  passes.run(module);
  return std::string(bytes);
}

}  // namespace tiletune
