#include "tuner/api/model/packages.h"

#include <list>

#include "common/files.h"
#include "tuner/api/model/package_file.h"
#include "tuner/api/output_guard.h"
#include "tuner/model/backend/link.h"
#include "tuner/model/backend/program_writer.h"

namespace tiletune::api {
namespace {

// An extent is a number, a dimension's name, or null where it follows from others.
Json DescribeExtents(const fb::PortT& port, const Program& program) {
  Json extents = port.shape;
  for (size_t axis = 0; axis < port.sizes.size(); ++axis) {
    if (const char* const name = NameOfAxis(program, port, axis))
      extents[axis] = *name != '\0' ? Json(name) : Json();
  }
  return extents;
}

Json DescribeDims(const Program& program) {
  Json list = Json::array();
  for (const fb::SymbolT& s : program.symbols) {
    if (s.name != kRunCounter)
      list.push_back({{"name", s.name}, {"min", s.low}, {"max", s.high}, {"usual", s.usual}});
  }
  return list;
}

Json DescribeStates(const PackagedModel& build) {
  Json list = Json::array();
  for (const fb::StateT& s : build.model.states) {
    list.push_back({{"name", s.input->name},
                    {"output", s.output},
                    {"type", TraitsOf(ElementOf(*s.input)).name},
                    {"shape", s.input->shape},
                    {"dims", DescribeExtents(*s.input, build.program)},
                    {"bytes", BytesIn(*s.input)},
                    {"grows", s.grows}});
  }
  return list;
}

Json ToJson(const std::vector<fb::PortT>& ports, const Program& program) {
  Json list = Json::array();
  for (const fb::PortT& port : ports) {
    list.push_back({{"name", port.name},
                    {"type", TraitsOf(ElementOf(port)).name},
                    {"shape", port.shape},
                    {"dims", DescribeExtents(port, program)},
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
      {"weights", build.model.weights.empty() ? Json() : Json(build.model.weights)},
      {"precision", build.model.precision.empty() ? "f32" : build.model.precision},
      {"act", build.model.act.empty() ? Json() : Json(build.model.act)},
      {"state_type", build.model.state_type.empty() ? Json() : Json(build.model.state_type)},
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
    Json& model = known != models.end() ? *known : models.emplace_back(DescribeInterface(build));
    model["targets"].push_back(ToJson(build));
  }
  return models;
}

}  // namespace

LinkResult LinkPackages(const LinkOptions& options) {
  const auto& [files, output] = options;
  OutputGuard(files).Claim(output, FileKind::kPackage);
  std::list<PackageFile> packages;
  model::Linker linker;
  int64_t bytes_before = 0;
  for (const std::string& path : files) {
    const PackageFile& file = packages.emplace_back(path);
    for (const PackagedModel& model : file.models()) linker.Add(model, path);
    bytes_before += static_cast<int64_t>(file.size());
  }
  const std::string bytes = WriteModelPackage(linker.builds());
  WriteFile(output, bytes);

  LinkResult result{std::ssize(bytes), bytes_before};
  for (const PackagedModel& build : linker.builds())
    result.builds.emplace_back(build.name, build.model.device);
  return result;
}

Json ToJson(const LinkOptions& options, const LinkResult& result) {
  Json builds = Json::array();
  for (const auto& [model, device] : result.builds)
    builds.push_back({{"model", model}, {"device", device}});
  return {{"file", options.output},
          {"bytes", result.bytes},
          {"bytes_before", result.bytes_before},
          {"builds", builds}};
}

Json DescribeInterface(const PackagedModel& build) {
  return {{"name", build.name},
          {"description", build.model.description},
          {"inputs", ToJson(build.model.inputs, build.program)},
          {"outputs", ToJson(build.model.outputs, build.program)},
          {"states", DescribeStates(build)},
          {"dims", DescribeDims(build.program)}};
}

Json DescribePackage(const std::string& package) {
  const PackageFile file(package);
  return {{"file", package}, {"bytes", file.size()}, {"models", ToJson(file)}};
}

}  // namespace tiletune::api
