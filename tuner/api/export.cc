#include "tuner/api/export.h"

#include "common/files.h"
#include "common/interrupt.h"
#include "tuner/api/any_m.h"
#include "tuner/api/export_functions.h"
#include "tuner/api/output_guard.h"
#include "tuner/export/library.h"

namespace tiletune::api {

ExportResult Export(ExportOptions a, const Context& context) {
  const InterruptScope scope(context.cancel);
  CheckLibraryName(a.name);
  const WorkloadList list = ReadWorkloads(a, context);
  Results results(a.db, context);
  const ExportDevices devices =
      ChooseExportDevices(a, WorkloadsToLookUp(a, list, results.log()), results.log(), context);
  CheckAnyM(a.any_m, !devices.abi);

  std::vector<std::string> read = a.workloads;
  read.insert(read.end(), a.snapshots.begin(), a.snapshots.end());
  OutputGuard guard(read, a);
  guard.ProtectExternalData(list.external_data);
  const auto claim = [&](const std::filesystem::path& path) {
    guard.ClaimOwn(path,
                   [&](const std::filesystem::path& old) { return WasExported(old, a.name); });
  };
  for (const std::string& file : ExportedFileNames(a.name, !devices.abi))
    claim(std::filesystem::path(a.folder) / file);

  const Contents contents{a.name, devices.abi, BuildFunctions(a, list, devices, results, context)};
  results.Close();
  const ExportedLibrary library = ExportLibrary(contents, a.folder);
  for (const auto& [file, bytes] : library.files) claim(file);
  CreateFolder(a.folder);
  FileUpdate update;
  for (const auto& [file, bytes] : library.files) update.Add(file, bytes);
  update.Commit();

  for (const std::string& note : library.notes) context.Note(note);
  ExportResult result{contents, {}, library.manifest};
  for (const auto& [file, bytes] : library.files) result.files.push_back(file);
  return result;
}

}  // namespace tiletune::api
