#include "kernels/llvm/link.h"

#include <fcntl.h>
#include <lld/Common/Driver.h>
#include <llvm/BinaryFormat/ELF.h>
#include <llvm/ObjCopy/ConfigManager.h>
#include <llvm/ObjCopy/ObjCopy.h>
#include <llvm/Object/ArchiveWriter.h>
#include <unistd.h>

#include <array>
#include <future>
#include <mutex>
#include <vector>

#include "common/error.h"
#include "common/files.h"

LLD_HAS_DRIVER(elf)

namespace tiletune {
namespace {

constexpr std::string_view kImageScript = R"(
  SECTIONS {
    . = 0;
    .image : { *(.text) *(.rodata .rodata.*) }
    /DISCARD/ : { *(.ARM.exidx .comment .eh_frame .note.*) }
  }
)";

std::string PathOf(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

// On a Cortex-A53, an ADRP in the last 8 bytes of a page can give the wrong address. Where each
// falls is only known here, and images are always mapped at the start of a page.
void WorkAroundErrata(std::string_view object, std::vector<std::string>& arguments) {
  llvm::ELF::Elf64_Ehdr header{};
  object.copy(reinterpret_cast<char*>(&header), sizeof header);
  if (header.e_machine == llvm::ELF::EM_AARCH64) arguments.emplace_back("--fix-cortex-a53-843419");
}

std::string RunLld(std::vector<std::string> arguments) {
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);

  // The output is a pipe, since LLD replaces a regular file by way of a temporary one.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw JobError("cannot link: {}", LastSystemError());
  const Descriptor read_end(ends[0]);
  std::future<std::optional<std::string>> output;
  std::string complaint;
  {
    const Descriptor write_end(ends[1]);
    output = std::async(std::launch::async, ReadToEnd, read_end.get());
    arguments.insert(arguments.begin(), {"ld.lld", "--threads=1", "-o", PathOf(write_end)});
    std::vector<const char*> argv;
    for (const std::string& argument : arguments) argv.push_back(argument.c_str());
    llvm::raw_string_ostream messages(complaint);
    if (lld::lldMain(argv, messages, messages, {{lld::Gnu, &lld::elf::link}}).retCode != 0) {
      throw JobError("{}", complaint.substr(0, complaint.find('\n')));
    }
  }
  return output.get().value_or("");
}

}  // namespace

std::string LinkImage(std::string_view object) {
  const Descriptor script = FileInMemory(kImageScript);
  const Descriptor input = FileInMemory(object);
  std::vector<std::string> arguments = {"--no-undefined", "--no-relax", "--oformat=binary",
                                        "--entry=0",      "--script",   PathOf(script),
                                        PathOf(input)};
  WorkAroundErrata(object, arguments);
  return RunLld(arguments);
}

std::string LinkAlone(std::string_view object, const std::string& entry, int page_bytes) {
  const Descriptor input = FileInMemory(object);
  std::vector<std::string> arguments = {
      "-shared",     "-Bsymbolic",       "--gc-sections",
      "--strip-all", "--no-rosegment",   "-znorelro",
      "-zrela",      "--entry=" + entry, fmt::format("-zmax-page-size={}", page_bytes),
      PathOf(input)};
  WorkAroundErrata(object, arguments);
  return RunLld(arguments);
}

std::string KeepOnly(std::string_view object, const std::string& symbol) {
  const Descriptor input = FileInMemory(object);
  const std::string needed = RunLld({"-r", "--gc-sections", "--entry=" + symbol, PathOf(input)});
  const auto file = llvm::cantFail(llvm::object::createBinary({needed, "object"}));
  llvm::objcopy::ConfigManager config;
  llvm::cantFail(config.Common.SymbolsToKeepGlobal.addMatcher(llvm::objcopy::NameOrPattern::create(
      symbol, llvm::objcopy::MatchStyle::Literal, [](llvm::Error error) { return error; })));
  std::string kept;
  llvm::raw_string_ostream stream(kept);
  if (llvm::Error error = llvm::objcopy::executeObjcopyOnBinary(config, *file, stream))
    throw JobError("cannot hide a kernel's symbols: {}", toString(std::move(error)));
  return kept;
}

std::string LinkSharedLibrary(std::span<const ObjectFile> objects, const SharedLibrary& library) {
  std::vector<std::string> arguments = {"-shared",
                                        "--soname=" + library.soname,
                                        "--eh-frame-hdr",
                                        "-znoexecstack",
                                        "-znow",
                                        fmt::format("-zmax-page-size={}", library.page_bytes),
                                        fmt::format("-zcommon-page-size={}", library.page_bytes)};
  WorkAroundErrata(library.stand_in, arguments);
  const Descriptor empty = FileInMemory(library.stand_in);
  std::vector<Descriptor> inputs;
  for (const std::string& soname : library.needs) {
    arguments.push_back(PathOf(inputs.emplace_back(
        FileInMemory(RunLld({"-shared", "--soname=" + soname, PathOf(empty)})))));
  }
  for (const ObjectFile& object : objects) {
    arguments.push_back(PathOf(inputs.emplace_back(FileInMemory(object.bytes))));
  }
  return RunLld(arguments);
}

std::string MakeArchive(std::span<const ObjectFile> objects) {
  std::vector<llvm::NewArchiveMember> members;
  for (const ObjectFile& object : objects) {
    members.emplace_back(llvm::MemoryBufferRef(object.bytes, object.name));
  }
  auto archive = llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab,
                                            llvm::object::Archive::K_GNU, /*Deterministic=*/true,
                                            /*Thin=*/false);
  if (!archive) throw JobError("cannot make an archive: {}", toString(archive.takeError()));
  return (*archive)->getBuffer().str();
}

}  // namespace tiletune
