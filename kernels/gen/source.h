// A kernel that its user has written, in C or in GLSL, with one config's macros.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/element.h"

namespace tiletune {

// A copy of a source and all that it includes. Compilers see nothing else, so an edit can neither
// reach a search that has begun nor escape the log's key. Paths are from the source's folder.
struct SourceFiles {
  std::string main;
  std::map<std::string, std::string> texts;
  std::vector<std::string> include_folders;

  // Where to look for what a file includes, in order.
  std::vector<std::string> PlacesOf(const std::string& name, const std::string& includer) const;
};

struct Macro {
  std::string name;
  std::string value;
};

struct SourceBinding {
  std::string name;
  Element element;
};

struct Source {
  SourceFiles files;
  std::vector<Macro> macros;
  // The buffers that it is given.
  std::vector<SourceBinding> bindings;

  // For C.
  std::string entry;
  std::vector<std::string> flags;
  // For a shader.
  std::array<uint32_t, 3> workgroups = {1, 1, 1};

  // A line for each macro.
  std::string Defines() const;
  // Such as "x, y".
  std::string ListBindings() const;
};

}  // namespace tiletune
