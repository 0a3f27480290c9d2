#include "tuner/export/model_library.h"

#include <regex>

#include "common/arithmetic.h"
#include "common/text.h"
#include "kernels/llvm/glue.h"
#include "proto/table_writer.h"
#include "tuner/export/carried_files.h"
#include "tuner/export/cmake_files.h"
#include "tuner/export/glue/library_tables.h"
#include "tuner/export/library.h"

namespace tiletune {
namespace {

constexpr std::string_view kStampStart = "tiletune weights ";
// More would make an application slow to link.
constexpr uint64_t kMaxHeldBytes = 256 << 20;
constexpr int64_t kMaxSampled = 4096;

// `samples` keeps what the fields refer to.
Fields KnownRunFields(const KnownRun& run, const fb::ModelT& model,
                      std::deque<std::vector<float>>& samples) {
  const auto pattern = [&](const fb::PortT& port) {
    const std::string_view bytes =
        std::string_view(run.inputs.at(port.name).bytes)
            .substr(0, KnownRun::kPeriod * TraitsOf(ElementOf(port)).bytes);
    return StructOf<TtPattern>(bytes.size(), Data{bytes});
  };
  Fields rows;
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    if (!run.outputs.contains(model.outputs[i].name)) continue;
    const Tensor& output = run.outputs.at(model.outputs[i].name);
    const auto size = static_cast<int64_t>(output.size());
    // A stride that shared a factor with an extent would keep to a few columns.
    int64_t stride = std::max<int64_t>(CeilDiv(size, kMaxSampled), 1);
    while (size > 0 && std::gcd(stride, size) > 1) ++stride;
    std::vector<float>& sample = samples.emplace_back();
    for (int64_t at = 0; at < size; at += stride)
      sample.push_back(static_cast<float>(output.At(at)));
    Append(rows, StructOf<TtSample>(i, output.bytes.size(), stride, sample.size(),
                                    Data{BytesOf(sample)}));
  }
  return StructOf<TtKnownRun>(run.symbols.size(), Fields(run.symbols.begin(), run.symbols.end()),
                              model.inputs.size(), ArrayOf(model.inputs, pattern),
                              run.outputs.size(), rows, std::ceil(100 * run.tolerance));
}

// Under the runtime's names.
std::string Interface() {
  static const std::regex kOwnInclude("#include \"[^\n]*\n");
  return std::regex_replace(
      fmt::format("{}\n{}", CarriedFile("tiletune_model.h"), CarriedFile("library.h")), kOwnInclude,
      "");
}

std::string Rename(const std::string& text, const std::string& name) {
  static const std::regex kPrefix(R"(\btiletune_(?!pool))");
  static const std::regex kGuard(R"(\bTILETUNE_(\w+_H)\b)");
  return std::regex_replace(std::regex_replace(text, kPrefix, name + "_"), kGuard,
                            "TILETUNE_" + name + "_$1");
}

std::vector<GlueExport> ExportsOf(const std::string& name) {
  static const std::regex kDeclared(R"((tiletune_\w+)\()");
  const std::string text = Interface();
  std::vector<GlueExport> exports;
  for (std::sregex_iterator at(text.begin(), text.end(), kDeclared), end; at != end; ++at)
    exports.push_back({(*at)[1], Rename((*at)[1], name)});
  return exports;
}

FileToWrite Whole(std::string name, std::string bytes) {
  return {std::move(name), [bytes = std::move(bytes)](const Sink& sink) { sink(bytes); }};
}

}  // namespace

ModelLibrary::ModelLibrary(std::string name, std::vector<LibraryBuild> builds)
    : name_(std::move(name)), builds_(std::move(builds)), constants_(true, kTtStampBytes) {
  for (LibraryBuild& entry : builds_) {
    for (fb::StoredT& stored : entry.build.model.constants)
      stored.offset = constants_.Store(entry.build.BytesOf(stored));
  }
  stamp_ =
      std::string(kStampStart) + HashOfPieces([&](const Sink& sink) { constants_.Write(sink); });
  stamp_.resize(kTtStampBytes, '\n');
}

std::vector<Abi> ModelLibrary::Abis() const {
  std::vector<Abi> abis;
  for (const LibraryBuild& entry : builds_) {
    if (std::ranges::count(abis, entry.abi.name, &Abi::name) == 0) abis.push_back(entry.abi);
  }
  return abis;
}

bool ModelLibrary::HasGpuBuild(const Abi& abi) const {
  return std::ranges::any_of(builds_, [&](const LibraryBuild& entry) {
    return entry.abi.name == abi.name && IsMixed(entry.build.program);
  });
}

void ModelLibrary::WriteWeights(const Sink& sink) const {
  sink(stamp_);
  constants_.Write(sink);
}

std::string ModelLibrary::Compile(const Abi& abi, const std::string& java_class,
                                  std::string_view weights) const {
  if (abi.arch == "armv7" && weights_bytes() > INT32_MAX)
    throw JobError("the weights take {}, more than {} can map; leave out that ABI, or some builds",
                   FormatBytes(static_cast<double>(weights_bytes())), abi.name);
  std::deque<std::vector<float>> samples;
  Fields rows;
  int64_t count = 0;
  for (const auto& [build, its_abi, known_run] : builds_) {
    if (its_abi.name != abi.name) continue;
    ++count;
    Append(rows,
           StructOf<TtLibraryBuild>(
               TtBuildOf(build), HashOf(build.program),
               known_run ? Field(KnownRunFields(*known_run, build.model, samples)) : Field()));
  }
  const Fields table =
      StructOf<TtLibrary>(name_, java_class, HasGpuBuild(abi), stamp_, weights_bytes(),
                          weights.empty() ? Field() : Field(Data{weights}), count, rows);
  const std::string triple(abi.triple);
  return CompileGlue(CarriedFile("library." + triple + ".bc"), triple, table,
                     java_class.empty() ? ExportsOf(name_)
                                        : std::vector<GlueExport>{{"JNI_OnLoad", "JNI_OnLoad"}});
}

std::string ModelLibrary::JniLibrary(const Abi& abi, const std::string& java_class) const {
  return LinkWithPool(name_, {{name_ + ".o", Compile(abi, java_class, "")}}, abi,
                      {.loads_vulkan = HasGpuBuild(abi)})
      .shared;
}

// Only our own spellings go into the comment.
std::string ModelLibrary::Header(const Abi& abi, bool holds_weights) const {
  const std::string weights =
      holds_weights
          ? "It holds its weights"
          : fmt::format("Its weights are too large to hold: give {}.weights in the options", name_);
  return fmt::format(
      "/* Generated by tiletune {}: the model {}, for {}. Start with {}_load.\n * {}. */\n\n{}\n{}",
      TILETUNE_VERSION, name_, abi.name, name_, weights, CarriedFile("tiletune_pool.h"),
      Rename(Interface(), name_));
}

std::vector<FileToWrite> ModelLibrary::Files() const {
  const Abi& abi = builds_.front().abi;
  const bool holds_weights = weights_bytes() <= kMaxHeldBytes;
  std::string weights;
  if (holds_weights) WriteWeights([&](std::string_view piece) { weights += piece; });
  Linked linked = LinkWithPool(name_, {{name_ + ".o", Compile(abi, "", weights)}}, abi,
                               {.loads_vulkan = HasGpuBuild(abi)});
  std::vector<FileToWrite> files = {Whole(name_ + ".h", Header(abi, holds_weights))};
  files.push_back(Whole("lib" + name_ + ".a", std::move(linked.archive)));
  files.push_back(Whole("lib" + name_ + ".so", std::move(linked.shared)));
  if (!holds_weights)
    files.emplace_back(name_ + ".weights", [this](const Sink& sink) { WriteWeights(sink); });
  for (const char* pool : {"tiletune_pool.h", "tiletune_pool.c"})
    files.push_back(Whole(pool, std::string(CarriedFile(pool))));
  files.push_back(Whole(CMakeTargetFileName(name_), WriteCMakeTarget(name_, abi)));
  files.push_back(Whole(name_ + "Config.cmake", WriteCMakePackage(name_)));
  return files;
}

std::vector<std::string> ModelLibraryFileNames(const std::string& name) {
  return {name + ".h",       "lib" + name + ".a",       "lib" + name + ".so", "tiletune_pool.h",
          "tiletune_pool.c", CMakeTargetFileName(name), name + "Config.cmake"};
}

bool IsOfModelLibrary(const std::filesystem::path& file) {
  const std::string kind = file.extension();
  if (kind == ".weights") return ReadStart(file, kStampStart.size()) == kStampStart;
  if (kind != ".a" && kind != ".so") return WasExported(file, "");
  return TryReadFile(file).value_or("").find(kStampStart) != std::string::npos;
}

}  // namespace tiletune
