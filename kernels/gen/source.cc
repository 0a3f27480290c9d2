#include "kernels/gen/source.h"

#include <fmt/core.h>

#include <filesystem>

namespace tiletune {

std::vector<std::string> SourceFiles::PlacesOf(const std::string& name,
                                               const std::string& includer) const {
  using std::filesystem::path;
  std::vector<std::string> places = {(path(includer).parent_path() / name).lexically_normal()};
  for (const path folder : include_folders) places.push_back((folder / name).lexically_normal());
  return places;
}

std::string Source::Defines() const {
  std::string text;
  for (const auto& [name, value] : macros) text += fmt::format("#define {} {}\n", name, value);
  return text;
}

std::string Source::ListBindings() const {
  std::string text;
  for (const SourceBinding& binding : bindings) text += (text.empty() ? "" : ", ") + binding.name;
  return text;
}

}  // namespace tiletune
