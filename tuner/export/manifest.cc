#include "tuner/export/manifest.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/text.h"
#include "kernels/spirv/shader_needs.h"

namespace tiletune {
namespace {

using Json = nlohmann::ordered_json;

void AddDispatches(const std::string& symbol, const ExportedKernel& exported, const fb::StepT& step,
                   Json& dispatches) {
  const fb::KernelT& kernel = exported.program.kernels[step.kernel];
  std::vector<std::string> bindings;
  for (const fb::Binding& binding : step.bindings) {
    bindings.push_back(exported.program.buffers[binding.buffer()].name);
  }
  if (exported.source) {
    const ShaderNeeds needs = ReadShaderNeeds(BytesOf(kernel.image));
    dispatches.push_back({{"shader", ShaderFileName(symbol, kernel)},
                          {"setup", false},
                          {"bindings", bindings},
                          {"push_constants", Json::array()},
                          {"workgroups", step.workgroups},
                          {"workgroup_size", needs.size},
                          {"subgroup_operations", needs.subgroup_operations},
                          {"shared_bytes", kernel.shared_bytes}});
    return;
  }
  for (uint32_t pass = 0; pass < step.passes; ++pass) {
    for (uint32_t first = 0; first < step.items; first += kMaxWorkgroups) {
      dispatches.push_back({{"shader", ShaderFileName(symbol, kernel)},
                            {"setup", step.setup},
                            {"bindings", bindings},
                            {"push_constants", {first, pass}},
                            {"workgroups", {std::min(step.items - first, kMaxWorkgroups), 1, 1}},
                            {"workgroup_size", {kernel.threads, 1, 1}},
                            {"shared_bytes", kernel.shared_bytes}});
    }
  }
}

// What an application needs to run the shaders by itself.
Json DescribeForVulkan(const std::string& symbol, const ExportedKernel& exported) {
  const GpuInfo& gpu = *exported.task.device.gpu;
  Json entry = {{"gpu", gpu.name}, {"driver", gpu.driver}};
  for (const fb::BufferT& buffer : exported.program.buffers) {
    if (buffer.restored_from >= 0) {
      entry["buffers"][buffer.restored_from]["role"] = "input_output";
      continue;
    }
    entry["buffers"].push_back({{"name", buffer.name},
                                {"role", Lowercase(fb::EnumNameRole(buffer.role))},
                                {"bytes", buffer.bytes},
                                {"padded_bytes", InWholeWords(buffer.bytes)}});
  }
  for (const fb::StepT& step : exported.program.steps) {
    AddDispatches(symbol, exported, step, entry["dispatches"]);
  }
  return entry;
}

Json Describe(const ExportedFunction& function, const Variant& variant,
              const ExportedKernel& kernel) {
  const Device& device = kernel.task.device;
  const bool is_out_of_date = kernel.record && kernel.record->is_out_of_date;
  const auto measured = [&](auto field) {
    return kernel.record && !is_out_of_date ? Json(field(*kernel.record)) : Json();
  };
  Json entry = {{"symbol", function.symbol},
                {"any_m", function.takes_m()},
                {"variant", variant.name},
                {"workload", Spell(kernel.task.workload)},
                {"device", device.name},
                {"fingerprint", device.fingerprint},
                {"threads", device.target.threads},
                {"arch", device.target.isa.arch},
                {"isa", device.target.isa.name},
                {"features", device.target.isa.Features()},
                {"sums", TraitsOf(kernel.task.SumElement()).name},
                {"config", kernel.config},
                {"config_source", kernel.config_source},
                {"out_of_date", is_out_of_date},
                {"program_hash", HashOf(kernel.program)},
                {"seconds", measured([](const Record& r) { return r.time.seconds; })},
                {"gflops", measured([](const Record& r) { return r.gflops; })},
                {"measured_at", measured([](const Record& r) { return r.measured_at; })}};
  if (kernel.task.workload->Flops() == 0) entry["gflops"] = nullptr;
  if (kernel.source)
    entry.update({{"sums", nullptr}, {"defines", DefinesFileName(function, variant)}});
  if (kernel.source && device.gpu) entry["features"] = kernel.program.features;
  if (device.gpu) entry.update(DescribeForVulkan(function.symbol, kernel));
  return entry;
}

}  // namespace

// A lone kernel's fields are also at the top level.
std::string WriteManifest(const Contents& contents) {
  Json kernels;
  for (const ExportedFunction& function : contents.functions) {
    for (const Variant& variant : function.variants) {
      for (const ExportedKernel& kernel : variant.kernels)
        kernels.push_back(Describe(function, variant, kernel));
    }
  }
  Json manifest = {{"name", contents.name}, {"tiletune_version", TILETUNE_VERSION}};
  if (contents.abi) manifest["abi"] = contents.abi->name;
  if (kernels.size() == 1) manifest.update(kernels[0]);
  manifest["kernels"] = kernels;
  return manifest.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

bool IsManifest(std::string_view text) {
  const auto manifest = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  return manifest.contains("tiletune_version") && manifest.contains("kernels");
}

std::string DefinesFileName(const ExportedFunction& function, const Variant& variant) {
  if (!function.tells_variant) return function.symbol + "_defines.h";
  const auto words = [](const Variant& v) {
    return AsIdentifier(v.device().name + " " + v.device().target.isa.name);
  };
  // Unlike devices may have one name.
  const bool is_shared = std::ranges::count(function.variants, words(variant), words) > 1;
  return fmt::format("{}_defines_{}{}.h", function.symbol, words(variant),
                     is_shared ? "_" + variant.device().fingerprint.substr(0, 6) : "");
}

std::string ShaderFileName(const std::string& symbol, const fb::KernelT& kernel) {
  return fmt::format("{}.{}.spv", symbol, kernel.name);
}

}  // namespace tiletune
