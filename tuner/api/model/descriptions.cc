// A package's names and descriptions as JSON. Each entry has an `id`, its name when the JSON was
// made, by which an edited copy is matched with the package however it is ordered or cut down.

#include <set>

#include "common/error.h"
#include "common/files.h"
#include "common/json.h"
#include "common/text.h"
#include "common/text_file.h"
#include "tuner/api/model/package_file.h"
#include "tuner/api/model/packages.h"
#include "tuner/api/output_guard.h"
#include "tuner/model/backend/link.h"

namespace tiletune::api {
namespace {

Json Entry(const std::string& name, const std::string& description) {
  return {{"id", name}, {"name", name}, {"description", description}};
}

Json Extract(const std::vector<PackagedModel>& builds) {
  Json models = Json::array();
  std::set<std::string> seen;
  for (const auto& [name, program, model, constants] : builds) {
    if (!seen.insert(name).second) continue;
    Json& entry = models.emplace_back(Entry(name, model.description));
    entry["inputs"] = entry["outputs"] = Json::array();
    for (const fb::PortT& port : model.inputs)
      entry["inputs"].push_back(Entry(port.name, port.description));
    for (const fb::PortT& port : model.outputs)
      entry["outputs"].push_back(Entry(port.name, port.description));
  }
  return {{"models", models}};
}

void CheckFields(const Json& object, const std::vector<std::string>& known) {
  if (!object.is_object()) throw InputError("{} is not an object", object.dump());
  for (const auto& [field, value] : object.items()) {
    if (std::ranges::count(known, field) == 0)
      throw InputError("there is no field '{}', but only {}", field, Join(known, ", "));
    const bool is_list = field.ends_with('s');
    if (is_list ? !value.is_array() : !value.is_string())
      throw InputError("'{}' is not {}", field, is_list ? "a list" : "text");
    if (!is_list && value.get<std::string>().find('\0') != std::string::npos)
      throw InputError("a '{}' holds a zero byte, which C could not read", field);
  }
}

// By id. Each must be among those that there are.
std::map<std::string, Json> IndexEntries(const Json& list, const std::vector<std::string>& fields,
                                         const std::vector<std::string>& ids) {
  std::map<std::string, Json> entries;
  for (const Json& entry : list) {
    CheckFields(entry, fields);
    const std::string id = entry.value("id", entry.value("name", ""));
    if (std::ranges::count(ids, id) == 0)
      throw InputError("the id '{}' is not among the package's: {}", id, Join(ids, ", "));
    if (!entries.emplace(id, entry).second) throw InputError("the id '{}' is given twice", id);
    if (entry.value("name", id).empty()) throw InputError("the name for '{}' is empty", id);
  }
  return entries;
}

void Update(std::string& name, std::string& description, const Json& entry) {
  name = entry.value("name", name);
  description = entry.value("description", description);
}

void UpdatePorts(std::vector<fb::PortT>& ports, const Json& list) {
  std::vector<std::string> ids;
  for (const fb::PortT& port : ports) ids.push_back(port.name);
  const std::map<std::string, Json> entries =
      IndexEntries(list, {"id", "name", "description"}, ids);
  for (fb::PortT& port : ports) {
    const auto entry = entries.find(port.name);
    if (entry == entries.end()) continue;
    if (port.tensor.empty()) port.tensor = port.name;
    Update(port.name, port.description, entry->second);
    if (port.tensor == port.name) port.tensor.clear();
  }
}

// A tensor may be both an input and an output, or be listed twice.
void CheckNamesDiffer(const fb::ModelT& model) {
  std::map<std::string, std::string> tensors;
  for (const auto* ports : {&model.inputs, &model.outputs}) {
    for (const fb::PortT& port : *ports) {
      if (tensors.try_emplace(port.name, OnnxNameOf(port)).first->second != OnnxNameOf(port))
        throw InputError("two tensors would be named '{}'", port.name);
    }
  }
}

std::vector<PackagedModel> Updated(std::vector<PackagedModel> builds, const Json& document,
                                   const std::string& source) {
  CheckFields(document, {"models"});
  std::vector<std::string> ids;
  for (const Json& model : Json(Extract(builds)["models"])) ids.push_back(model["id"]);
  const std::map<std::string, Json> entries =
      IndexEntries(document.value("models", Json::array()),
                   {"id", "name", "description", "inputs", "outputs"}, ids);
  model::Linker linker;
  for (PackagedModel& build : builds) {
    const std::string id = build.name;
    if (const auto entry = entries.find(id); entry != entries.end()) {
      Update(build.name, build.model.description, entry->second);
      UpdatePorts(build.model.inputs, entry->second.value("inputs", Json::array()));
      UpdatePorts(build.model.outputs, entry->second.value("outputs", Json::array()));
      CheckNamesDiffer(build.model);
    }
    linker.Add(build, fmt::format("{}, as '{}'", source, id));
  }
  return linker.builds();
}

}  // namespace

Json ExtractDescriptions(const DescribeOptions& options) {
  const auto& [package, from, output] = options;
  const PackageFile file(package);
  OutputGuard({package}).Claim(output, FileKind::kOther);
  Json document = Extract(file.models());
  if (!output.empty()) WriteFile(output, FormatJson(document));
  return document;
}

std::string ReplaceDescriptions(const DescribeOptions& options) {
  const auto& [package, from, given_output] = options;
  std::string output = given_output.empty() ? package : given_output;
  const PackageFile file(package);
  OutputGuard({package, from}).Claim(output, FileKind::kPackage);
  const std::string text = DecodeText(ReadFile(from), from);
  std::vector<PackagedModel> builds;
  try {
    builds = Updated(file.models(), ParseJson<Json>(text, from), package);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();  // After the exception's name, in brackets.
    throw InputError("'{}' is not JSON; correct it: {}", from, reason.substr(reason.find(' ') + 1));
  } catch (const InputError& error) {
    throw InputError("cannot use '{}': {}; start from what model describe prints", from,
                     error.what());
  }

  WriteFile(output, WriteModelPackage(builds));
  return output;
}

}  // namespace tiletune::api
