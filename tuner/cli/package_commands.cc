// model link, model info and model describe.

#include "proto/program.h"
#include "tuner/api/model/packages.h"
#include "tuner/cli/commands.h"
#include "tuner/model/onnx/graph.h"

namespace tiletune::cli {
namespace {

void PrintTarget(const Json& target, int number) {
  const auto size = [&](const char* field) { return FormatBytes(target[field]); };
  std::vector<std::string> needs = target["features"];
  if (target["arch"] != Json(kAnyArch)) needs.insert(needs.begin(), target["arch"]);
  if (target["uses_gpu"]) needs.emplace_back("Vulkan");
  for (const Json& feature : target["gpu_features"]) needs.push_back(feature);
  Table table = {
      {"needs", Join(needs, ", ")},
      {"steps", fmt::format("{}; {} of {} tuned", target["steps"].get<int>(),
                            target["tuned"].get<int>(), Count(target["products"], "product"))},
      {"sizes", fmt::format("weights {}, kernels {}, workspace {}", size("weight_bytes"),
                            size("kernel_bytes"), size("arena_bytes"))}};
  if (const int timed = target["only_timed"]; timed > 0)
    table[1].back() += fmt::format(", but for {} only the default was timed", timed);
  if (!target["max_submit_seconds"].is_null())
    table.push_back({"submissions", "within " + FormatSeconds(target["max_submit_seconds"])});
  fmt::print("  build {}, for {}\n", number, Printable(target["device"]));
  PrintTable(table, "    ");
}

std::string FormatExtents(const Json& port) {
  std::vector<model::Dim> dims;
  for (const Json& dim : port["dims"]) {
    const int64_t most = port["shape"][dims.size()];
    dims.push_back(dim.is_number()   ? model::Dim(most)
                   : dim.is_string() ? dim.get<std::string>()
                                     : fmt::format("up to {}", most));
  }
  return model::FormatDims(dims);
}

void PrintModel(const Json& model) {
  fmt::print("\n{}\n", Printable(model["name"]));
  for (const std::string& line : Split(model["description"].get<std::string>(), '\n')) {
    if (!line.empty()) fmt::print("  {}\n", Printable(line));
  }
  Table ports;
  for (const std::string kind : {"input", "output", "state"}) {
    for (const Json& port : model[kind + "s"]) {
      const std::string note = kind != "state"
                                   ? port["description"].get<std::string>()
                                   : fmt::format("from {}{}", port["output"].get<std::string>(),
                                                 port["grows"] ? ", grows in place" : "");
      ports.push_back({kind, port["name"], port["type"], FormatExtents(port),
                       (port["dims"] == port["shape"] ? "" : "up to ") + FormatBytes(port["bytes"]),
                       note});
    }
  }
  PrintTable(ports, "  ");
  Table dims;
  for (const Json& dim : model["dims"])
    dims.push_back({"dimension", dim["name"],
                    fmt::format("{}..{}", dim["min"].get<int64_t>(), dim["max"].get<int64_t>())});
  PrintTable(dims, "  ");
  for (int number = 0; const Json& target : model["targets"]) PrintTarget(target, ++number);
}

}  // namespace

int ModelLinkCommand(Parser& p) {
  std::vector<std::string> files;
  p.List("file", files, "", "The files to read").Required();
  std::string output;
  AddOutput(p, output);
  const bool json = p.Required().Parse();

  const api::LinkResult result = api::LinkPackages(files, output);
  Json builds = Json::array();
  Table table;
  for (const auto& [model, device] : result.builds) {
    builds.push_back({{"model", model}, {"device", device}});
    table.push_back({model, device});
  }
  if (json) {
    PrintJson({{"file", output},
               {"bytes", result.bytes},
               {"bytes_before", result.bytes_before},
               {"builds", builds}});
    return 0;
  }
  fmt::print("wrote {}: {}, from {}\n", output, FormatSize(result.bytes),
             FormatSize(result.bytes_before));
  PrintTable(table, "  ");
  return 0;
}

int ModelInfoCommand(Parser& p) {
  std::string package;
  AddPackage(p, package);
  const bool json = p.Parse();

  const Json info = api::DescribePackage(package);
  if (json) {
    PrintJson(info);
    return 0;
  }
  fmt::print("{}: {}, {}\n", package, FormatBytes(info["bytes"]),
             Count(std::ssize(info["models"]), "model"));
  std::ranges::for_each(info["models"], PrintModel);
  return 0;
}

int ModelDescribeCommand(Parser& p) {
  std::string package;
  std::string from;
  std::string output;
  AddPackage(p, package);
  p.Text("--from", from, "FILE.json",
         "Take the names and descriptions from an edited copy of the JSON");
  AddOutput(p, output);
  const bool json = p.Parse();

  if (from.empty()) {
    const Json document = api::ExtractDescriptions(package, output);
    if (output.empty() || json) PrintJson(document);
    if (!output.empty()) Note("wrote " + output);
    return 0;
  }
  if (output.empty()) output = package;
  api::ReplaceDescriptions(package, from, output);
  json ? PrintJson({{"file", output}}) : fmt::print("wrote {}\n", output);
  return 0;
}

}  // namespace tiletune::cli
