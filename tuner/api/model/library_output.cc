#include "tuner/api/model/library_output.h"

#include "common/text.h"
#include "tuner/api/model/check.h"
#include "tuner/api/model/package_runner.h"
#include "tuner/export/android_archive.h"
#include "tuner/export/cmake_files.h"
#include "tuner/export/library.h"

namespace tiletune::api {
namespace {

std::string LibraryNameOf(const CompileOptions& options) {
  std::string name = options.name;
  if (name.empty()) {
    name = std::filesystem::path(options.model).stem();
    std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  }
  try {
    CheckLibraryName(name);
  } catch (const InputError& error) {
    throw InputError("with --name, give the library another name: {}", error.what());
  }
  if (name == "tiletune") throw InputError("'tiletune' is the runtime's name; give another --name");
  // Those that Android offers to apps, or loads a GPU's driver with.
  static const std::set<std::string> kSystemLibraries = {
      "aaudio",      "amidi",    "android",      "binder_ndk",   "camera2ndk",
      "dl",          "EGL",      "GLESv2",       "GLESv3",       "icu",
      "jnigraphics", "mediandk", "nativehelper", "nativewindow", "neuralnetworks",
      "OpenMAXAL",   "OpenSLES", "rt",           "vulkan",       "z"};
  if (kSystemLibraries.contains(name))
    throw InputError("the library would hide the system's own lib{}.so; give another --name", name);
  return name;
}

void CheckAbis(const CompileOptions& options, bool is_archive) {
  for (const std::string& name : options.abis) {
    if (is_archive && !FindAbi(name).is_android())
      throw InputError("an .aar file is for Android; give -o a folder for --abi {}", name);
    if (std::ranges::count(options.abis, name) > 1)
      throw InputError("--abi {} is given twice; keep one", name);
  }
  if (is_archive) return;
  if (options.abis.size() > 1)
    throw InputError("a C library is for one --abi; give each a folder, or write an .aar file");
  if (!options.java_package.empty())
    throw InputError("--java-package is for an .aar file; leave it out");
  if (Lowercase(options.output).ends_with(".ttpkg"))
    throw InputError("--abi makes a library, not a package; give -o a folder or an .aar file");
}

// A label may flip at a tie, and what the data sizes may gain a row, so the others come first.
void KeepSteadiestOutputs(const PackagedModel& build, Tensors& outputs) {
  const std::vector<bool> is_foreseen = FindForeseen(build);
  const auto unsteadiness = [&](const fb::PortT& port) {
    const bool has_known_shape =
        std::ranges::all_of(port.sizes, [&](uint32_t size) { return is_foreseen[size]; });
    const bool is_amount = !TraitsOf(ElementOf(port)).is_integer || IsByte(ElementOf(port));
    return std::tuple(outputs.at(port.name).size() == 0, !has_known_shape, !is_amount);
  };
  const std::vector<fb::PortT>& ports = build.model.outputs;
  const auto least = unsteadiness(std::ranges::min(ports, {}, unsteadiness));
  for (const fb::PortT& port : ports) {
    if (unsteadiness(port) > least) outputs.erase(port.name);
  }
}

std::optional<KnownRun> FindKnownRun(const model::OnnxGraph& onnx, const PackagedModel& build,
                                     const Context& context) try {
  std::vector<PackagedModel> builds = {build};
  const PackagedModel sized = SizeBuilds(builds, {});
  model::ModelCheck check(onnx, sized, {}, KnownRun::kPeriod);
  KnownRun run{
      .inputs = check.inputs(), .outputs = check.Outputs(), .tolerance = check.GrossError()};
  for (const fb::SymbolT& symbol : sized.program.symbols) run.symbols.push_back(symbol.first);
  KeepSteadiestOutputs(build, run.outputs);
  return run;
} catch (const InputError& error) {
  context.Warn(fmt::format(
      "the library cannot test a GPU's driver, as the model takes no made-up inputs: {}",
      error.what()));
  return std::nullopt;
}

}  // namespace

LibraryOutput::LibraryOutput(const CompileOptions& options, OutputGuard& guard)
    : output_(options.output), guard_(guard), name_(LibraryNameOf(options)) {
  if (NamesAnArchive(options.output))
    java_package_ = options.java_package.empty() ? "tiletune." + name_ : options.java_package;
  CheckAbis(options, is_archive());
  if (is_archive()) {
    CheckJavaPackage(java_package_);
    guard.Claim(output_, FileKind::kOther);
    return;
  }
  if (HoldsAnything(output_))
    throw InputError("'{}' is a file; give -o a folder, or a name that ends in .aar",
                     options.output);
  for (const std::string& file : ModelLibraryFileNames(name_)) ClaimInFolder(file);
}

void LibraryOutput::ClaimInFolder(const std::string& file) {
  guard_.ClaimOwn(output_ / file, IsOfModelLibrary);
}

void LibraryOutput::Write(const model::OnnxGraph& onnx, const Context& context,
                          CompileResult& result) {
  std::vector<LibraryBuild> builds;
  for (const CompiledBuild& made : result.builds) {
    LibraryBuild& entry =
        builds.emplace_back(LibraryBuild{made.compilation.compiled.Named(name_), *made.abi});
    if (IsMixed(entry.build.program)) entry.known_run = FindKnownRun(onnx, entry.build, context);
  }
  const ModelLibrary library(name_, std::move(builds));

  FileUpdate update;
  const auto add = [&](const std::filesystem::path& path, const auto& produce) {
    result.files.push_back(path);
    update.AddInPieces(path, [&](const Sink& sink) {
      produce([&](std::string_view piece) {
        sink(piece);
        result.file_bytes += piece.size();
      });
    });
  };
  if (is_archive()) {
    result.java_class = java_package_ + ".Model";
    add(output_, [&](const Sink& sink) { WriteAndroidArchive(library, java_package_, sink); });
  } else {
    std::vector<FileToWrite> files = library.Files();
    if (HasOwnCMakeLists(output_)) {
      context.Note(AdviseOwnCMakeLists(name_));
    } else {
      files.emplace_back("CMakeLists.txt", [](const Sink& sink) { sink(CMakeLists()); });
    }
    for (const auto& [file, produce] : files) ClaimInFolder(file);
    CreateFolder(output_);
    for (const auto& [file, produce] : files) add(output_ / file, produce);
  }
  update.Commit();
}

}  // namespace tiletune::api
