#include "common/files.h"
#include "common/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/export_functions.h"
#include "tuner/cli/family.h"
#include "tuner/cli/output.h"
#include "tuner/cli/output_guard.h"
#include "tuner/export/library.h"

namespace tiletune {
namespace {

void PrintLibrary(const ExportedLibrary& library, const Contents& contents) {
  Table table;
  for (const ExportedFunction& function : contents.functions) {
    std::string symbol = function.symbol;
    for (const Variant& variant : function.variants) {
      for (const ExportedKernel& kernel : variant.kernels) {
        if (function.takes_m() && !function.named_sizes.contains(kernel.task.workload->Rows()))
          continue;
        table.push_back({std::exchange(symbol, ""),
                         function.variants.size() == 1
                             ? Describe(kernel.task)
                             : Spell(kernel.task.workload) + " on " + variant.name,
                         kernel.record ? FormatSeconds(kernel.record->time.seconds)
                                       : kernel.config_source + " config, not measured"});
      }
    }
  }
  PrintTable(table);
  if (contents.abi) fmt::print("for {}:\n", contents.abi->name);
  for (const auto& [file, bytes] : library.files) fmt::print("  {}\n", file.string());
}

int Export(const Arguments& a) {
  CheckLibraryName(a.name);
  const std::vector<NamedWorkload> entries = ReadNamedWorkloads(a);
  const Log log = Log::ForReading(a.db);
  const ExportDevices devices = ChooseExportDevices(a, WorkloadsToLookUp(a, entries, log), log);
  CheckAnyM(a, !devices.abi);
  OutputGuard guard(a);
  const auto claim = [&](const std::filesystem::path& path) {
    guard.ClaimOwn(path,
                   [&](const std::filesystem::path& old) { return WasExported(old, a.name); });
  };
  for (const std::string& file : ExportedFileNames(a.name, !devices.abi))
    claim(std::filesystem::path(a.folder) / file);

  const Contents contents{a.name, devices.abi, BuildFunctions(a, entries, devices, log)};
  const ExportedLibrary library = ExportLibrary(contents, a.folder);
  for (const auto& [file, bytes] : library.files) claim(file);
  CreateFolder(a.folder);
  FileUpdate update;
  for (const auto& [file, bytes] : library.files) update.Add(file, bytes);
  update.Commit();

  std::ranges::for_each(library.notes, Note);
  if (a.json) {
    Json result = Json::parse(library.manifest);
    for (const auto& [file, bytes] : library.files) result["files"].push_back(file.string());
    PrintJson(result);
  } else {
    PrintLibrary(library, contents);
  }
  return 0;
}

}  // namespace

Command ExportCommand() {
  return {"export",
          "Write the best kernels as a C library, or for a GPU as a package",
          "export packed_dense:m=128,n=768,k=768 --name ffn -o ffn",
          {Takes::kWorkloads, Takes::kLibrary, Takes::kRequireTuned, Takes::kAnyM, Takes::kConfig,
           Takes::kSeveralDevices, Takes::kAgent, Takes::kLog, Takes::kJson},
          Export};
}

}  // namespace tiletune
