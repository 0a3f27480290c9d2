#include "tuner/api/custom/kernel_file.h"

#include <cstring>
#include <regex>

#include "common/files.h"
#include "common/text.h"
#include "common/text_file.h"
#include "kernels/ops/custom/custom.h"
#include "tuner/api/custom/buffer_fields.h"
#include "tuner/api/custom/macro_fields.h"

namespace tiletune::api {
namespace {

constexpr int64_t kMaxTextBytes = 16 << 20;
constexpr size_t kMaxSourceFiles = 256;
constexpr double kUsualLimitSeconds = 10;
constexpr size_t kMaxFlagLetters = 100;

// The names after the word `include`, as in `#include "tile.h"` and `__has_include(<tile.h>)`. One
// from a comment does no harm.
std::vector<std::string> IncludedBy(std::string_view line) {
  constexpr std::string_view kWord = "include";
  std::vector<std::string> names;
  for (size_t at = 0; (at = line.find(kWord)) != std::string_view::npos;) {
    line.remove_prefix(at + kWord.size());
    if (line.starts_with("_next")) line.remove_prefix(std::strlen("_next"));
    line.remove_prefix(std::min(line.find_first_not_of(" \t("), line.size()));
    if (!line.starts_with('"') && !line.starts_with('<')) continue;
    const size_t end = line.find_first_of("\">", 1);
    if (end == std::string_view::npos) break;
    names.emplace_back(line.substr(1, end - 1));
    line.remove_prefix(end);
  }
  return names;
}

// Any config may take any branch of an #if, so all are followed. What is not found may be a system
// header, and is left to the compiler.
void Gather(const std::string& name, const std::filesystem::path& home, const KernelFolder& folder,
            SourceFiles& files) {
  if (files.texts.contains(name)) return;
  if (files.texts.size() == kMaxSourceFiles)
    throw InputError("it includes over {} files", kMaxSourceFiles);
  const std::string& text = files.texts[name] =
      DecodePartsOfText(folder.read(home / name, kMaxTextBytes), name);
  // An edit to what the assembler reads would escape the log's key.
  if (text.find(".incbin ") != std::string::npos ||
      text.find(R"(.include \")") != std::string::npos)
    throw InputError("{} has the assembler read a file; use #include, or make it an input", name);
  for (const std::string& line : Split(text, '\n')) {
    for (const std::string& included : IncludedBy(line)) {
      if (included.starts_with('/')) {
        if (!Trim(line).starts_with('#')) continue;
        throw InputError("{} includes {} by its full path; name its folder under `include` instead",
                         name, included);
      }
      // Which of them it means depends on its quotes, and on the compiler.
      for (const std::string& place : files.PlacesOf(included, name)) {
        if (folder.has(home / place)) Gather(place, home, folder, files);
      }
    }
  }
}

SourceFiles ReadSource(const Toml& file, const KernelFolder& folder,
                       const std::filesystem::path& own_folder) {
  constexpr std::string_view kWhat = R"(a .c or .comp file, as in source = "blur.c")";
  const Toml* const source = file.Find("source");
  if (source == nullptr) file.Expected(kWhat);
  const std::filesystem::path path = source->Get<std::string>(kWhat);
  SourceFiles files{.main = path.filename()};
  if (path.extension() != ".c" && path.extension() != ".comp" && path.extension() != ".glsl")
    source->Expected(kWhat);
  if (Printable(files.main) != files.main || files.main.find('"') != std::string::npos)
    source->Expected("a file with no quotes in its name");
  const std::filesystem::path home = path.parent_path();
  for (const Toml& item : file.ItemsOf("include", "a list of folders")) {
    files.include_folders.push_back(
        Resolved(own_folder / item.Get<std::string>("a folder in quotes"))
            .lexically_relative(Resolved(own_folder / home / ".")));
  }
  source->Blamed([&] { Gather(files.main, home, folder, files); });
  return files;
}

std::string ReadEntry(const Toml& file, const std::filesystem::path& main) {
  constexpr std::string_view kWhat = R"(the name of the C function, as in entry = "blur")";
  const Toml* const entry = file.Find("entry");
  if (main.extension() != ".c") {
    if (entry != nullptr && entry->Get<std::string>("\"main\"") != "main")
      entry->Expected("\"main\", as in every shader");
    return "";
  }
  const std::string name = entry != nullptr ? entry->Get<std::string>(kWhat) : main.stem().string();
  if (!IsCName(name)) (entry != nullptr ? *entry : file).Expected(kWhat);
  return name;
}

// Other flags would bring in files that the log's key does not cover, or instructions that an
// exported library does not test for.
std::string ReadFlag(const Toml& item) {
  static const std::regex kAllowed(
      R"(-O[0-3sz]|-std=\w+|-W[\w=-]+|-m(tune|prefer-vector-width)=[\w.-]+|-ffp-contract=\w+|)"
      R"(-f(no-)?(unroll-loops|(slp-|tree-)?vectorize|strict-aliasing|wrapv|builtin|(un)?signed-char|)"
      R"((fast|associative|reciprocal|trapping)-math|finite-math-only|signed-zeros|approx-func))");
  const auto& flag = item.Get<std::string>("a flag in quotes");
  if (flag.size() <= kMaxFlagLetters && std::regex_match(flag, kAllowed)) return flag;
  item.Expected(fmt::format(
      "a flag such as -O2, -Werror, -std=c11, -mtune=cortex-a55, -fno-unroll-loops or -ffast-math, "
      "and not {}; for others, use [defines], `include` or --isa",
      Abridge(flag, kMaxFlagLetters)));
}

std::string ReadAtMost(const std::filesystem::path& path, int64_t most_bytes) {
  std::error_code error;
  if (is_other(status(path, error))) throw InputError("'{}' is not a regular file", path.string());
  if (std::cmp_greater(file_size(path, error), most_bytes) && !error)
    throw InputError("'{}' is larger than {}", path.string(),
                     FormatBytes(static_cast<double>(most_bytes)));
  return ReadFile(path);
}

}  // namespace

Workload ParseKernelFile(std::string_view bytes, const std::string& name,
                         const KernelFolder& folder) {
  const Toml file = ParseToml(bytes, name);
  file.AllowOnly({"source", "entry", "include", "flags", "workgroups", "constraints", "flops",
                  "timeout", "alignment", "rtol", "atol", "defines", "inputs", "outputs", "scratch",
                  "knobs", "default"});
  CustomDefinition definition{
      .files = ReadSource(file, folder, std::filesystem::absolute(name).parent_path()),
      .defines = ReadDefines(file)};
  definition.entry = ReadEntry(file, definition.files.main);
  for (const Toml& item : file.ItemsOf("flags", R"(a list, as in ["-O2"])")) {
    if (definition.is_shader()) item.Expected("none for a shader");
    definition.flags.push_back(ReadFlag(item));
  }
  if (const Toml* flops = file.Find("flops"))
    definition.flops =
        static_cast<double>(ReadNumber(*flops, definition.defines, 0, int64_t{1} << 53));
  ReadSpace(file, definition);

  Oracle oracle{.limit_seconds = kUsualLimitSeconds};
  if (const Toml* timeout = file.Find("timeout")) {
    constexpr std::string_view kWhat = "the seconds that one call may take";
    oracle.limit_seconds = timeout->Real(kWhat);
    if (oracle.limit_seconds <= 0) timeout->Expected(kWhat);
  }
  ReadBuffers(file, folder, definition, oracle);
  return MakeCustomKernel(std::move(definition), std::move(oracle));
}

Workload ReadKernelFile(const std::string& path, std::vector<std::filesystem::path>& files) {
  const std::filesystem::path home = std::filesystem::path(path).parent_path();
  const auto has = [&](const std::filesystem::path& name) {
    std::error_code ignored;
    return is_regular_file(home / name, ignored);
  };
  const auto read = [&](const std::filesystem::path& name, int64_t most_bytes) {
    return ReadAtMost(files.emplace_back(home / name), most_bytes);
  };
  return ParseKernelFile(ReadAtMost(path, kMaxTextBytes), path, {has, read});
}

}  // namespace tiletune::api
