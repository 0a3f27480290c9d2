#include "tuner/api/export.h"

#include "common/files.h"
#include "common/interrupt.h"
#include "tuner/api/any_m.h"
#include "tuner/api/export_functions.h"
#include "tuner/api/output_guard.h"
#include "tuner/export/library.h"

namespace tiletune::api {

ExportResult Export(ExportOptions options, const Context& context) {
  const InterruptScope scope(context.cancel);
  CheckLibraryName(options.name);
  const WorkloadList list = ReadWorkloads(options, context);
  Results results(options.db, context);
  const ExportDevices devices = ChooseExportDevices(
      options, WorkloadsToLookUp(options, list, results.log()), results.log(), context);
  CheckAnyM(options.any_m, !devices.abi);

  std::vector<std::string> read = options.workloads;
  read.insert(read.end(), options.snapshots.begin(), options.snapshots.end());
  OutputGuard guard(read, options);
  guard.ProtectExternalData(list.external_data);
  const auto claim = [&](const std::filesystem::path& path) {
    guard.ClaimOwn(
        path, [&](const std::filesystem::path& old) { return WasExported(old, options.name); });
  };
  for (const std::string& file : ExportedFileNames(options.name, !devices.abi))
    claim(std::filesystem::path(options.folder) / file);

  const Contents contents{options.name, devices.abi,
                          BuildFunctions(options, list, devices, results, context)};
  results.Close();
  const ExportedLibrary library = ExportLibrary(contents, options.folder);
  for (const auto& [file, bytes] : library.files) claim(file);
  CreateFolder(options.folder);
  FileUpdate update;
  for (const auto& [file, bytes] : library.files) update.Add(file, bytes);
  update.Commit();

  for (const std::string& note : library.notes) context.Note(note);
  ExportResult result{contents, {}, library.manifest};
  for (const auto& [file, bytes] : library.files) result.files.push_back(file);
  return result;
}

Json ToJson(const ExportResult& result) {
  Json answer = Json::parse(result.manifest);
  answer["files"] = result.files;
  return answer;
}

}  // namespace tiletune::api
