#include "tuner/export/library.h"

#include <set>

#include "common/error.h"
#include "common/files.h"
#include "kernels/llvm/glue.h"
#include "kernels/llvm/link.h"
#include "proto/package.h"
#include "tuner/export/c_header.h"
#include "tuner/export/carried_files.h"
#include "tuner/export/cmake_files.h"
#include "tuner/export/function_object.h"
#include "tuner/export/manifest.h"

namespace tiletune {
namespace {

void CheckSymbols(std::span<const ExportedFunction> functions) {
  std::set<std::string> taken;
  for (const ExportedFunction& function : functions) {
    CheckLibraryName(function.symbol);
    std::vector suffixes = {"", "_supported", "_weight_bytes", "_pack_weight", "_workspace_bytes"};
    if (function.tells_variant) suffixes.push_back("_variant");
    for (const char* suffix : suffixes) {
      if (taken.insert(function.symbol + suffix).second) continue;
      throw InputError("two kernels would define {}{}; give them different names in a CSV file",
                       function.symbol, suffix);
    }
  }
}

// By name.
using Files = std::vector<std::pair<std::string, std::string>>;

Files LibraryFiles(const Contents& contents) {
  const Abi& abi = *contents.abi;
  // A member each, so that a program links only the functions that it calls, and one pool.
  std::vector<ObjectFile> objects;
  for (const ExportedFunction& function : contents.functions) {
    objects.push_back({function.symbol + ".o", CompileFunction(function, abi)});
    std::ranges::move(CompileSources(function, abi), std::back_inserter(objects));
  }
  Linked linked =
      LinkWithPool(contents.name, std::move(objects), abi, {.calls_maths = contents.has_source()});
  return {{contents.name + ".h", WriteHeader(contents)},
          {fmt::format("lib{}.a", contents.name), std::move(linked.archive)},
          {fmt::format("lib{}.so", contents.name), std::move(linked.shared)},
          {"tiletune_pool.h", std::string(CarriedFile("tiletune_pool.h"))},
          {"tiletune_pool.c", std::string(CarriedFile("tiletune_pool.c"))},
          {CMakeTargetFileName(contents.name),
           WriteCMakeTarget(contents.name, abi, contents.has_source())}};
}

// As a compiled model does not.
bool HoldsKernels(std::string_view package) try {
  return !ReadPackage(package).empty();
} catch (const InputError&) {
  return false;
}

Files PackageFiles(const Contents& contents) {
  Package package;
  // A user's shader may need an output restored or subgroups checked, and the runtime does neither.
  for (const ExportedFunction& function : contents.functions) {
    if (!function.any_kernel().source) package[function.symbol] = function.any_kernel().program;
  }
  Files files;
  if (!package.empty()) files.emplace_back(contents.name + ".ttpkg", WritePackage(package));
  for (const ExportedFunction& function : contents.functions) {
    for (const fb::KernelT& kernel : function.any_kernel().program.kernels) {
      files.emplace_back(ShaderFileName(function.symbol, kernel), BytesOf(kernel.image));
    }
  }
  return files;
}

}  // namespace

Linked LinkWithPool(const std::string& name, std::vector<ObjectFile> objects, const Abi& abi,
                    Imports imports) {
  const std::string triple(abi.triple);
  objects.push_back(
      {"tiletune_pool.o", CompileGlue(CarriedFile("tiletune_pool." + triple + ".bc"), triple)});
  const SharedLibrary shared{.soname = fmt::format("lib{}.so", name),
                             .page_bytes = abi.page_bytes,
                             .needs = abi.CLibraries(imports),
                             .stand_in = CompileGlue("", triple)};
  return {MakeArchive(objects), LinkSharedLibrary(objects, shared)};
}

void CheckLibraryName(const std::string& name) {
  if (IsUsableSymbol(name)) return;
  throw InputError(
      "'{}' cannot name a C function; use a letter, then letters, digits or _, and no reserved "
      "word or name from the C library",
      name);
}

ExportedLibrary ExportLibrary(const Contents& contents, const std::filesystem::path& folder) {
  CheckLibraryName(contents.name);
  CheckSymbols(contents.functions);
  ExportedLibrary library{.manifest = WriteManifest(contents)};
  Files files = contents.abi ? LibraryFiles(contents) : PackageFiles(contents);
  for (const ExportedFunction& function : contents.functions) {
    for (const Variant& variant : function.variants) {
      if (variant.kernels.front().source)
        files.emplace_back(DefinesFileName(function, variant),
                           WriteDefines(variant.kernels.front()));
    }
  }
  files.emplace_back(contents.name + ".json", library.manifest);
  if (contents.abi && HasOwnCMakeLists(folder)) {
    library.notes.push_back(AdviseOwnCMakeLists(contents.name));
  } else if (contents.abi) {
    files.emplace_back("CMakeLists.txt", CMakeLists());
  }

  for (auto& [file, bytes] : files) library.files.emplace_back(folder / file, std::move(bytes));
  return library;
}

std::vector<std::string> ExportedFileNames(const std::string& name, bool is_for_gpu) {
  if (is_for_gpu) return {name + ".json", name + ".ttpkg"};
  return {name + ".json",    name + ".h",       "lib" + name + ".a",      "lib" + name + ".so",
          "tiletune_pool.h", "tiletune_pool.c", CMakeTargetFileName(name)};
}

// Source says who made it. Code has to be what the manifest beside it describes.
bool WasExported(const std::filesystem::path& file, const std::string& name) {
  const std::string bytes = TryReadFile(file).value_or("");
  const std::string manifest = TryReadFile(file.parent_path() / (name + ".json")).value_or("");
  const auto has = [](std::string_view text, const std::string& part) {
    return text.find(part) != std::string_view::npos;
  };
  const std::string kind = file.extension();
  if (file.stem() == "tiletune_pool") return has(bytes, "tiletune_pool_run");
  if (kind == ".h" || kind == ".cmake" || kind == ".txt")
    return has(bytes.substr(0, bytes.find('\n')), "Generated by tiletune");
  if (kind == ".json") return IsManifest(bytes);
  if (kind == ".ttpkg") return HoldsKernels(bytes);
  if (kind == ".spv")
    return IsManifest(manifest) && has(manifest, '"' + file.filename().string() + '"');
  return IsManifest(manifest) && has(bytes, "_workspace_bytes");
}

}  // namespace tiletune
