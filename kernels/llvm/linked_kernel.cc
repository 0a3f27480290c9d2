#include "kernels/llvm/linked_kernel.h"

#include <llvm/Object/ELF.h>

#include <set>

#include "common/error.h"
#include "common/text.h"
#include "kernels/llvm/c_library.h"
#include "kernels/llvm/clang.h"
#include "kernels/llvm/link.h"

namespace tiletune {
namespace {

using llvm::cantFail;

template <typename Elf>
void ReadSegments(const Elf& elf, const std::string& file, fb::KernelT& kernel) {
  fb::LinkageT& linkage = *kernel.linkage;
  for (const auto& segment : cantFail(elf.program_headers())) {
    if (segment.p_type == llvm::ELF::PT_TLS)
      throw JobError("{} has a thread-local variable, which a kernel cannot; make it static", file);
    if (segment.p_type != llvm::ELF::PT_LOAD) continue;
    const uint64_t end = segment.p_vaddr + segment.p_memsz;
    if (end > kMaxLinkedBytes) {
      throw JobError("{} has over {} of static data; use a scratch buffer", file,
                     FormatBytes(kMaxLinkedBytes));
    }
    const bool is_data = (segment.p_flags & llvm::ELF::PF_W) != 0;
    std::vector<uint8_t>& bytes = is_data ? linkage.data : kernel.image;
    if (!bytes.empty()) throw JobError("{} has sections of its own, which a kernel cannot", file);
    bytes = cantFail(elf.getSegmentContents(segment)).vec();
    if (is_data) linkage.data_offset = static_cast<uint32_t>(segment.p_vaddr);
    linkage.end = static_cast<uint32_t>(end);
  }
}

template <typename Elf>
void ReadRelocations(const Elf& elf, const std::string& file, fb::LinkageT& linkage) {
  for (const auto& section : cantFail(elf.sections())) {
    if (section.sh_type == llvm::ELF::SHT_INIT_ARRAY)
      throw JobError("{} has a constructor, which would not be run; call it from the kernel", file);
    if (section.sh_type != llvm::ELF::SHT_RELA) continue;
    const auto* const symbols = cantFail(elf.getSection(section.sh_link));
    const llvm::StringRef names = cantFail(elf.getStringTableForSymtab(*symbols));
    for (const auto& relocation : cantFail(elf.relas(section))) {
      const auto* const symbol = cantFail(elf.getRelocationSymbol(relocation, symbols));
      if (symbol == nullptr && relocation.getType(false) != elf.getRelativeRelocationType())
        throw JobError("{} chooses a function when it is loaded; make that a knob", file);
      linkage.relocations.push_back(
          {.offset = static_cast<uint32_t>(relocation.r_offset),
           .symbol = symbol == nullptr ? "" : cantFail(symbol->getName(names)).str(),
           .addend = relocation.r_addend});
    }
  }
}

template <typename Layout>
fb::KernelT TakeApart(const std::string& shared_object, const Source& source) {
  const auto elf = cantFail(llvm::object::ELFFile<Layout>::create(shared_object));
  fb::KernelT kernel;
  kernel.name = source.entry;
  kernel.linkage = std::make_unique<fb::LinkageT>();
  kernel.linkage->entry = static_cast<uint32_t>(elf.getHeader().e_entry);
  ReadSegments(elf, source.files.main, kernel);
  ReadRelocations(elf, source.files.main, *kernel.linkage);
  return kernel;
}

void CheckImports(const fb::LinkageT& linkage, const std::string& file) {
  std::set<std::string> refused;
  for (const fb::RelocationT& relocation : linkage.relocations) {
    if (!relocation.symbol.empty() && !MayImport(relocation.symbol))
      refused.insert(relocation.symbol);
  }
  if (refused.empty()) return;
  throw JobError(
      "{} imports {}, but a kernel may call only memcpy, memmove, memset, memcmp and the functions "
      "of math.h; define or remove {}",
      file, ListWords(std::vector(refused.begin(), refused.end()), "and"),
      refused.size() == 1 ? "it" : "them");
}

}  // namespace

fb::KernelT CompileLinkedKernel(const Source& source, const Isa& isa) {
  const ClangJob job{source, isa};
  const std::string linked =
      LinkAlone(RunClang(job, ClangOutput::kObject), job.symbol, kLinkagePageBytes);
  fb::KernelT kernel = isa.pointer_bits == 32 ? TakeApart<llvm::object::ELF32LE>(linked, source)
                                              : TakeApart<llvm::object::ELF64LE>(linked, source);
  CheckImports(*kernel.linkage, source.files.main);
  return kernel;
}

}  // namespace tiletune
