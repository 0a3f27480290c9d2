#include "kernels/llvm/clang.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "common/child_process.h"
#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "common/tool.h"
#include "kernels/llvm/c_library.h"
#include "kernels/llvm/parameter_types.h"

namespace tiletune {
namespace {

// Less than a compile pool's limit, so that the error names Clang.
constexpr double kClangSeconds = 50;

struct Clang {
  std::vector<std::string> command;
  std::filesystem::path headers;
};

Tool::Ending RunDespiteKills(const std::vector<std::string>& command) {
  for (int kills = 1;; ++kills) {
    Tool::Ending ending = Tool(command).FinishBinary(kClangSeconds);
    if (!ending.was_killed || kills == kMaxKills) return ending;
  }
}

std::optional<std::string> FindClangProgram() {
  const char* const named = std::getenv("TILETUNE_CLANG");
  if (named != nullptr && *named != '\0') {
    if (std::optional<std::string> found = FindProgram(named, {"."})) return found;
    throw InputError("$TILETUNE_CLANG is '{}', which is no program; correct or unset it", named);
  }
  for (const char* name : {"clang-19", "clang"}) {
    if (std::optional<std::string> found = FindProgram(name)) return found;
  }
  // Our Python package sets this.
  const char* const of_pip = std::getenv("TILETUNE_ZIG_FOLDER");
  return FindProgram("zig", {of_pip == nullptr ? "/usr/bin" : of_pip});
}

// Zig has a whole Clang within it, and is the one that pip can install.
Clang FindClang() {
  const std::optional<std::string> program = FindClangProgram();
  if (!program) {
    throw InputError(
        "a kernel in C needs Clang, and none is installed; run: apt install clang-19 (or pip "
        "install ziglang, beside the tiletune that pip installed), or set $TILETUNE_CLANG");
  }
  const std::filesystem::path path = std::filesystem::canonical(*program);
  if (path.filename() == "zig") return {{path, "clang"}, path.parent_path() / "lib/include"};
  const Tool::Ending answer = RunDespiteKills({*program, "-print-resource-dir"});
  const Clang clang{{*program}, std::filesystem::path(Trim(answer.output)) / "include"};
  if (answer.succeeded && exists(clang.headers / "stddef.h")) return clang;
  throw InputError("'{}' is no working Clang ({}); install clang-19, or set $TILETUNE_CLANG",
                   *program, answer.complaint);
}

const Clang& InstalledClang() {
  static const Clang kClang = FindClang();
  return kClang;
}

// The only files that Clang can open. They are in memory, so a tuner that is killed leaves none.
class Overlay {
 public:
  // Returns the file's real path.
  std::string Hold(std::string_view bytes) {
    static const std::filesystem::path kOwnFiles = std::filesystem::canonical("/proc/self") / "fd";
    return kOwnFiles / std::to_string(files_.emplace_back(FileInMemory(bytes)).get());
  }

  void Map(const std::filesystem::path& name, const char* type, const std::string& real) {
    roots_.push_back(
        {{"name", name.lexically_normal()}, {"type", type}, {"external-contents", real}});
  }

  // Returns the path of its description.
  std::string Finish() {
    const nlohmann::json description = {
        {"version", 0}, {"fallthrough", false}, {"use-external-names", false}, {"roots", roots_}};
    return Hold(description.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  }

 private:
  std::vector<Descriptor> files_;
  nlohmann::json roots_;
};

// Deep enough for any path that starts with "..".
std::string RootOf(const SourceFiles& files) {
  std::string root = "/tiletune/source/";
  size_t depth = 0;
  for (const auto& [name, text] : files.texts) {
    for (; name.size() > 3 * depth && name.find_first_not_of("./") >= 3 * (depth + 1); ++depth)
      root += "_/";
  }
  return root;
}

// The call is through a pointer, so that the function has the code that it has in an application.
// The names of its parameters must not be a knob's.
std::string CallerOf(const ClangJob& job, const std::string& root) {
  const Source& source = job.source;
  std::vector<std::string> arguments;
  for (size_t i = 0; i < source.bindings.size(); ++i)
    arguments.push_back(fmt::format("({})__buffers[{}]", StandInType(i), i));
  return fmt::format(R"c({defines}#include "{root}{main}"
#pragma clang diagnostic warning "-Wincompatible-pointer-types"
#line 1 "the call {entry}({names})"
int __tiletune_entry(void* const*, long, long) __asm__("{symbol}");)c"
                     " int __tiletune_entry(void* const* __buffers, long __item, long __slot) {{"
                     " __typeof__({entry})* volatile __entry = {entry};"
                     " (void)__item, (void)__slot, (void)__entry({arguments}); return 0; }}\n",
                     fmt::arg("defines", source.Defines()), fmt::arg("root", root),
                     fmt::arg("main", source.files.main), fmt::arg("entry", source.entry),
                     fmt::arg("names", source.ListBindings()), fmt::arg("symbol", job.symbol),
                     fmt::arg("arguments", Join(arguments, ", ")));
}

std::vector<std::string> MachineFlags(const Isa& isa) {
  if (isa.arch == "armv7") {
    return {"-marm", isa.Has("vfp4")   ? "-mfpu=neon-vfpv4"
                     : isa.Has("neon") ? "-mfpu=neon"
                                       : "-mfpu=vfpv3-d16"};
  }
  std::vector<std::string> flags;
  if (isa.arch == "x86_64") {
    for (const std::string& feature : isa.Features()) flags.push_back("-m" + feature);
    return flags;
  }
  std::string architecture = "-march=armv8-a";
  for (const std::string& feature : isa.Features()) {
    if (feature != "neon") architecture += "+" + (feature == "fullfp16" ? "fp16" : feature);
  }
  // Android reserves x18. A Cortex-A53 has no extension.
  flags = {architecture, "-ffixed-x18", "-mno-outline-atomics"};
  if (isa.features == "neon") flags.emplace_back("-mfix-cortex-a53-835769");
  return flags;
}

constexpr std::array kUsualFlags = {
    "-O3", "-fPIC", "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections",
    "-fno-math-errno", "-fno-stack-protector", "-fno-unwind-tables",
    "-fno-asynchronous-unwind-tables", "-fno-addrsig", "-fno-caret-diagnostics",
    "-fno-color-diagnostics", "-fno-crash-diagnostics", "-ferror-limit=1",
    // Or Clang would turn a call into one of these, or one of these into another.
    "-fno-builtin-bcmp", "-fno-builtin-exp10", "-fno-builtin-exp10f", "-fno-builtin-strlen",
    "-fno-builtin-printf", "-fno-builtin-fprintf", "-fno-builtin-malloc", "-fno-builtin-calloc",
    "-nostdinc", "-isystem/tiletune/clang", "-isystem/tiletune/libc"};

std::string FirstError(const Tool::Ending& ending, const std::string& root) {
  for (std::string line : Split(ending.errors, '\n')) {
    if (line.find("error: ") == std::string::npos) continue;
    for (size_t at = 0; (at = line.find(root)) != std::string::npos;) line.erase(at, root.size());
    if (!line.ends_with("file not found")) return line;
    return line + "; a kernel sees the files that it names outright, and few of the system's";
  }
  return "Clang failed: " + ending.complaint;
}

}  // namespace

void RequireClang() { InstalledClang(); }

std::string RunClang(const ClangJob& job, ClangOutput output) {
  const SourceFiles& files = job.source.files;
  const std::string root = RootOf(files);
  Overlay overlay;
  overlay.Map("/tiletune/clang", "directory-remap", InstalledClang().headers);
  for (const auto& [name, text] : CLibraryHeaders())
    overlay.Map("/tiletune/libc/" + name, "file", overlay.Hold(text));
  for (const auto& [name, text] : files.texts) overlay.Map(root + name, "file", overlay.Hold(text));
  // Clang's driver looks for it outside the overlay.
  const std::string caller = overlay.Hold(CallerOf(job, root));
  overlay.Map(caller, "file", caller);

  std::vector<std::string> command = InstalledClang().command;
  const auto add = [&](const auto& words) {
    command.insert(command.end(), words.begin(), words.end());
  };
  add(kUsualFlags);
  add(MachineFlags(job.isa));
  add(job.source.flags);
  for (const std::string& folder : files.include_folders) command.push_back("-I" + root + folder);
  if (output == ClangOutput::kLlvm) command.emplace_back("-emit-llvm");
  add(std::vector<std::string>{"--target=" + job.triple,
                               output == ClangOutput::kObject ? "-c" : "-S", "-ivfsoverlay",
                               overlay.Finish(), "-o", "-", "-xc", caller});
  Tool::Ending ending = RunDespiteKills(command);
  if (!ending.succeeded) throw JobError("{}", FirstError(ending, root));
  CheckParameterTypes(ending.errors, job.source, job.isa.pointer_bits);
  return std::move(ending.output);
}

}  // namespace tiletune
