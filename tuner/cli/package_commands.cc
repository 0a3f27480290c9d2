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
  api::LinkOptions options;
  const bool json = p.Parse(opt::ForLink(options));

  const api::LinkResult result = api::LinkPackages(options);
  if (json) {
    PrintJson(ToJson(options, result));
    return 0;
  }
  Table table;
  for (const auto& [model, device] : result.builds) table.push_back({model, device});
  fmt::print("wrote {}: {}, from {}\n", options.output, FormatSize(result.bytes),
             FormatSize(result.bytes_before));
  PrintTable(table, "  ");
  return 0;
}

int ModelInfoCommand(Parser& p) {
  std::string package;
  const bool json = p.Parse(opt::ForInfo(package));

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
  api::DescribeOptions options;
  const bool json = p.Parse(opt::ForDescribe(options));

  if (options.from.empty()) {
    const Json document = api::ExtractDescriptions(options);
    if (options.output.empty() || json) PrintJson(document);
    if (!options.output.empty()) Note("wrote " + options.output);
    return 0;
  }
  const std::string file = api::ReplaceDescriptions(options);
  json ? PrintJson({{"file", file}}) : fmt::print("wrote {}\n", file);
  return 0;
}

}  // namespace tiletune::cli
