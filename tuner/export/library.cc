#include "tuner/export/library.h"

#include <nlohmann/json.hpp>
#include <set>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "kernels/llvm/compile.h"
#include "kernels/llvm/link.h"
#include "tuner/export/c_header.h"
#include "tuner/export/entry_points.h"
#include "tuner/export/pool_files.h"

namespace tiletune {
namespace {

using Json = nlohmann::ordered_json;

void CheckSymbols(std::span<const ExportedKernel> kernels) {
  std::set<std::string> taken;
  for (const ExportedKernel& kernel : kernels) {
    CheckLibraryName(kernel.symbol);
    for (const char* suffix :
         {"", "_supported", "_weight_bytes", "_pack_weight", "_workspace_bytes"}) {
      if (taken.insert(kernel.symbol + suffix).second) continue;
      throw InputError("two kernels would define {}{}; give them different names in a CSV file",
                       kernel.symbol, suffix);
    }
  }
}

Json Describe(const ExportedKernel& kernel) {
  const Device& device = kernel.task.device;
  const auto measured = [&](auto field) {
    return kernel.record ? Json(field(*kernel.record)) : Json();
  };
  return {{"symbol", kernel.symbol},
          {"workload", Spell(kernel.task.workload)},
          {"device", device.name},
          {"fingerprint", device.fingerprint},
          {"threads", device.target.threads},
          {"arch", device.target.isa.arch},
          {"isa", device.target.isa.name},
          {"features", Split(device.target.isa.features, ',')},
          {"config", kernel.config},
          {"config_source", kernel.config_source},
          {"program_hash", HashOf(kernel.program)},
          {"seconds", measured([](const Record& r) { return r.time.seconds; })},
          {"gflops", measured([](const Record& r) { return r.gflops; })},
          {"measured_at", measured([](const Record& r) { return r.measured_at; })}};
}

// A lone kernel's fields are also at the top level.
std::string WriteManifest(const std::string& name, std::span<const ExportedKernel> kernels) {
  Json manifest = {{"name", name}, {"tiletune_version", TILETUNE_VERSION}};
  if (kernels.size() == 1) manifest.update(Describe(kernels[0]));
  for (const ExportedKernel& kernel : kernels) manifest["kernels"].push_back(Describe(kernel));
  return manifest.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace

void CheckLibraryName(const std::string& name) {
  if (IsUsableSymbol(name)) return;
  throw InputError(
      "'{}' cannot name a C function; use a letter, then letters, digits or _, and no reserved "
      "word "
      "or name from the C library",
      name);
}

ExportedLibrary ExportLibrary(const std::string& name, std::span<const ExportedKernel> kernels,
                              const std::filesystem::path& folder) {
  CheckLibraryName(name);
  CheckSymbols(kernels);
  // A member each, so that a program links only the kernels that it calls, and one pool.
  std::vector<ObjectFile> objects;
  for (const ExportedKernel& kernel : kernels) {
    objects.push_back({kernel.symbol + ".o",
                       CompileLlvmText(WriteEntryPoints(kernel), kernel.task.device.target)});
  }
  const std::optional<std::string_view> pool = PoolObject(kernels.front().program.arch);
  if (pool) objects.push_back({"tiletune_pool.o", std::string(*pool)});

  ExportedLibrary library{.manifest = WriteManifest(name, kernels),
                          .includes_pool = pool.has_value()};
  const std::string shared_name = fmt::format("lib{}.so", name);
  const std::vector<std::pair<std::string, std::string>> files = {
      {name + ".h", WriteHeader(name, kernels)},
      {fmt::format("lib{}.a", name), MakeArchive(objects)},
      {shared_name, LinkSharedLibrary(objects, shared_name)},
      {name + ".json", library.manifest},
      {"tiletune_pool.h", std::string(PoolHeader())},
      {"tiletune_pool.c", std::string(PoolSource())}};
  CreateFolder(folder);
  for (const auto& [file, bytes] : files)
    WriteFile(library.files.emplace_back(folder / file), bytes);
  return library;
}

}  // namespace tiletune
