#include "proto/package.h"

#include "common/error.h"
#include "proto/encoding.h"
#include "proto/package_generated.h"

namespace tiletune {

bool IsPackage(std::string_view bytes) {
  return bytes.size() >= kPackageStartBytes &&
         bytes.substr(0, kPackageStartBytes).ends_with(kPackageIdentifier);
}

void CheckIsPackage(std::string_view bytes) {
  if (!IsPackage(bytes))
    throw InputError("this is not a tiletune package; give a .ttpkg file, as model compile writes");
}

void CheckPackageVersion(uint32_t version) {
  if (version <= kNewestPackageVersion) return;
  throw InputError("the package is from a newer tiletune (format {}, not {}); upgrade the runtime",
                   version, kNewestPackageVersion);
}

std::string WritePackage(const Package& package) {
  fb::PackageT file{.version = kKernelPackageVersion};
  for (const auto& [name, program] : package) {
    fb::NamedProgramT& entry = file.programs.emplace_back();
    entry.name = name;
    entry.program = std::make_unique<Program>(program);
    entry.hash = HashOf(program);
  }
  return Encode(file, kPackageIdentifier);
}

Package ReadPackage(std::string_view bytes) {
  CheckIsPackage(bytes);
  const auto damaged = [] { return InputError("the package is damaged; copy or export it again"); };
  // The copy is aligned, as the caller's bytes need not be.
  std::optional<fb::PackageT> file = Decode<fb::PackageT>(std::string(bytes));
  if (!file) throw damaged();
  CheckPackageVersion(file->version);
  Package package;
  for (fb::NamedProgramT& entry : file->programs) {
    if (entry.model) throw InputError("the package holds a model; use tiletune_model_open");
    Validate(*entry.program);
    if (HashOf(*entry.program) != entry.hash) throw damaged();
    package.emplace(entry.name, std::move(*entry.program));
  }
  return package;
}

}  // namespace tiletune
