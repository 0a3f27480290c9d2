#include <list>

#include "common/files.h"
#include "common/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"
#include "tuner/cli/output_guard.h"
#include "tuner/cli/package_files.h"
#include "tuner/model/backend/link.h"

namespace tiletune {
namespace {

int LinkFiles(const Arguments& a) {
  OutputGuard(a).Claim(a.file, FileKind::kPackage);
  std::list<PackageFile> files;
  model::Linker linker;
  size_t bytes_before = 0;
  for (const std::string& path : a.files) {
    const PackageFile& file = files.emplace_back(path);
    for (const PackagedModel& model : file.models()) linker.Add(model, path);
    bytes_before += file.size();
  }
  const std::string bytes = WriteModelPackage(linker.builds());
  WriteFile(a.file, bytes);

  Json builds = Json::array();
  Table table;
  for (const PackagedModel& build : linker.builds()) {
    builds.push_back({{"model", build.name}, {"device", build.model.device}});
    table.push_back({build.name, build.model.device});
  }
  if (a.json) {
    PrintJson({{"file", a.file},
               {"bytes", bytes.size()},
               {"bytes_before", bytes_before},
               {"builds", builds}});
    return 0;
  }
  fmt::print("wrote {}: {}, from {}\n", a.file, FormatBytes(static_cast<double>(bytes.size())),
             FormatBytes(static_cast<double>(bytes_before)));
  PrintTable(table, "  ");
  return 0;
}

}  // namespace

Command ModelLinkCommand() {
  return {"model link",
          "Join packages of several models, or of one model for several devices",
          "model link a.ttpkg b.ttpkg -o all.ttpkg",
          {Takes::kFiles, Takes::kRequiredOutputFile, Takes::kJson},
          LinkFiles};
}

}  // namespace tiletune
