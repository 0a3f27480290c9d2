#include "tuner/api/custom/toml.h"

#include <toml++/toml.h>

#include <algorithm>
#include <cmath>

#include "common/text.h"
#include "common/text_file.h"

namespace tiletune::api {
namespace {

constexpr int kMaxTomlDepth = 8;

Toml Convert(const toml::node& node, const std::string& file, const std::string& path, int depth) {
  Toml value{.place = path.empty()
                          ? file
                          : fmt::format("{}:{}: {}", file, node.source().begin.line, path)};
  if (depth > kMaxTomlDepth) value.Expected("a value that is less deeply nested");
  if (const toml::table* table = node.as_table()) {
    value.kind = Toml::Kind::kTable;
    std::multimap<toml::source_position, std::pair<std::string, const toml::node*>> entries;
    for (const auto& [key, child] : *table)
      entries.insert({child.source().begin, {std::string(key), &child}});
    for (const auto& [position, entry] : entries) {
      const std::string own =
          (path.empty() ? "" : path + ".") + Printable(Abridge(entry.first, 80));
      value.children.emplace_back(Convert(*entry.second, file, own, depth + 1)).key = entry.first;
    }
  } else if (const toml::array* array = node.as_array()) {
    value.kind = Toml::Kind::kArray;
    for (const toml::node& child : *array)
      value.children.push_back(Convert(child, file, path, depth + 1));
  }
  if (node.is_boolean()) value.scalar = **node.as_boolean();
  if (node.is_integer()) value.scalar = **node.as_integer();
  if (node.is_floating_point()) value.scalar = **node.as_floating_point();
  if (node.is_string()) value.scalar = **node.as_string();
  return value;
}

}  // namespace

void Toml::Expected(std::string_view what) const {
  throw InputError("{}: expected {}", place, what);
}

double Toml::Real(std::string_view what) const {
  if (const auto* whole = std::get_if<int64_t>(&scalar)) return static_cast<double>(*whole);
  if (!std::isfinite(Get<double>(what))) Expected(what);
  return Get<double>(what);
}

const std::vector<Toml>& Toml::Items(std::string_view what) const {
  if (kind != Kind::kArray) Expected(what);
  return children;
}

const Toml* Toml::Find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &Toml::key);
  return found == children.end() ? nullptr : &*found;
}

std::span<const Toml> Toml::EntriesOf(std::string_view name) const {
  const Toml* const table = Find(name);
  if (table == nullptr) return {};
  if (table->kind != Kind::kTable) table->Expected(fmt::format("a table, under [{}]", name));
  return table->children;
}

std::span<const Toml> Toml::ItemsOf(std::string_view name, std::string_view what) const {
  const Toml* const array = Find(name);
  return array == nullptr ? std::span<const Toml>() : array->Items(what);
}

void Toml::AllowOnly(const std::vector<std::string>& keys) const {
  for (const Toml& child : children) {
    if (std::ranges::count(keys, child.key) == 0)
      child.Expected("one of the keys " + ListWords(keys, "or"));
  }
}

Toml ParseToml(std::string_view bytes, const std::string& file_name) try {
  return Convert(toml::parse(DecodeText(bytes, file_name)), file_name, "", 0);
} catch (const toml::parse_error& error) {
  throw InputError("{}:{}: this is not TOML: {}", file_name, error.source().begin.line,
                   Printable(std::string(error.description())));
}

}  // namespace tiletune::api
