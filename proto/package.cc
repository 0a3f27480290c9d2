#include "proto/package.h"

#include <algorithm>

#include "common/error.h"
#include "proto/encoding.h"
#include "proto/package_generated.h"

namespace tiletune {
namespace {

constexpr const char* kIdentifier = "TTPK";
constexpr uint32_t kVersion = 2;

// The first format's runtime turns on no feature, and pads no buffer to whole words.
uint32_t VersionNeeded(const Program& program) {
  const auto is_whole = [](const fb::BufferT& buffer) {
    return buffer.bytes == InWholeWords(buffer.bytes);
  };
  return program.features.empty() && std::ranges::all_of(program.buffers, is_whole) ? 1 : 2;
}

}  // namespace

std::string WritePackage(const Package& package) {
  fb::PackageT file{.version = 1};
  for (const auto& [name, program] : package) {
    fb::NamedProgramT& entry = file.programs.emplace_back();
    file.version = std::max(file.version, VersionNeeded(program));
    entry.name = name;
    entry.program = std::make_unique<Program>(program);
    entry.hash = HashOf(program);
  }
  return Encode(file, kIdentifier);
}

Package ReadPackage(std::string_view bytes) {
  if (bytes.size() < 8 || bytes.substr(4, 4) != kIdentifier) {
    throw InputError("this is not a tiletune package; give the bytes of a .ttpkg file");
  }
  const auto damaged = [] { return InputError("the package is damaged; copy or export it again"); };
  // The copy is aligned, as the caller's bytes need not be.
  std::optional<fb::PackageT> file = Decode<fb::PackageT>(std::string(bytes));
  if (!file) throw damaged();
  if (file->version > kVersion) {
    throw InputError(
        "the package is from a newer tiletune (format {}, not {}); upgrade the runtime",
        file->version, kVersion);
  }
  Package package;
  for (fb::NamedProgramT& entry : file->programs) {
    Validate(*entry.program);
    if (HashOf(*entry.program) != entry.hash) throw damaged();
    package.emplace(entry.name, std::move(*entry.program));
  }
  return package;
}

}  // namespace tiletune
