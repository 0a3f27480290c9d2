#include <algorithm>

#include "common/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"
#include "tuner/cli/package_files.h"
#include "tuner/cli/terminal.h"
#include "tuner/model/backend/program_writer.h"
#include "tuner/model/onnx/graph.h"

namespace tiletune {
namespace {

Json ToJson(const std::vector<fb::PortT>& ports) {
  Json list = Json::array();
  for (const fb::PortT& port : ports) {
    list.push_back({{"name", port.name},
                    {"type", TraitsOf(ElementOf(port)).name},
                    {"shape", port.shape},
                    {"bytes", BytesIn(port)},
                    {"description", port.description}});
  }
  return list;
}

Json ToJson(const PackagedModel& build) {
  const Program& program = build.program;
  size_t weights = 0;
  for (const fb::StoredT& stored : build.model.constants) weights += build.BytesOf(stored).size();
  size_t code = 0;
  for (const fb::KernelT& kernel : program.kernels) code += kernel.image.size();
  const auto is_product = [](const fb::LayerT& layer) { return !layer.workload.empty(); };
  return {
      {"device", build.model.device},
      {"arch", program.arch},
      {"features", program.features},
      {"threads", build.model.threads},
      {"uses_gpu", IsMixed(program)},
      {"gpu_features", program.gpu_features},
      {"max_submit_seconds", program.submit_seconds > 0 ? Json(program.submit_seconds) : Json()},
      {"strict_math", build.model.is_strict},
      {"fast_math", build.model.is_fast_math},
      {"steps", program.steps.size()},
      {"products", std::ranges::count_if(build.model.layers, is_product)},
      {"tuned", std::ranges::count_if(build.model.layers, &fb::LayerT::is_tuned)},
      {"only_timed", std::ranges::count(build.model.layers, 1U, &fb::LayerT::trials)},
      {"weight_bytes", weights},
      {"kernel_bytes", code},
      {"arena_bytes", model::WorkspaceBytes(program)}};
}

Json ToJson(const PackageFile& file) {
  Json models = Json::array();
  for (const PackagedModel& build : file.models()) {
    const auto is_it = [&](const Json& model) { return model["name"] == Json(build.name); };
    const auto known = std::find_if(models.begin(), models.end(), is_it);
    Json& model = known != models.end()
                      ? *known
                      : models.emplace_back(Json{{"name", build.name},
                                                 {"description", build.model.description},
                                                 {"inputs", ToJson(build.model.inputs)},
                                                 {"outputs", ToJson(build.model.outputs)}});
    model["targets"].push_back(ToJson(build));
  }
  return models;
}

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

void PrintModel(const Json& model) {
  fmt::print("\n{}\n", Printable(model["name"]));
  for (const std::string& line : Split(model["description"].get<std::string>(), '\n')) {
    if (!line.empty()) fmt::print("  {}\n", Printable(line));
  }
  Table ports;
  for (const std::string kind : {"input", "output"}) {
    for (const Json& port : model[kind + "s"]) {
      ports.push_back({kind, port["name"], port["type"],
                       model::FormatDims(port["shape"].get<Shape>()), FormatBytes(port["bytes"]),
                       port["description"]});
    }
  }
  PrintTable(ports, "  ");
  for (int number = 0; const Json& target : model["targets"]) PrintTarget(target, ++number);
}

int ShowInfo(const Arguments& a) {
  const PackageFile file(a.model);
  const Json models = ToJson(file);
  if (a.json) {
    PrintJson({{"file", a.model}, {"bytes", file.size()}, {"models", models}});
    return 0;
  }
  fmt::print("{}: {}, {}\n", a.model, FormatBytes(static_cast<double>(file.size())),
             Count(std::ssize(models), "model"));
  std::ranges::for_each(models, PrintModel);
  return 0;
}

}  // namespace

Command ModelInfoCommand() {
  return {"model info",
          "List a package's models, targets, tensors, sizes and descriptions",
          "model info model.ttpkg",
          {Takes::kPackage, Takes::kJson},
          ShowInfo};
}

}  // namespace tiletune
