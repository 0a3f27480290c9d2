#include "proto/builds.h"

#include "tests/support/catch.h"
#include "tests/support/errors.h"

namespace tiletune {
namespace {

using Names = std::vector<std::string>;

PackagedModel ForCpu(const std::string& device, const Names& features, uint32_t threads = 1) {
  PackagedModel build{.program = {.arch = "aarch64", .features = features}};
  build.model.device = device;
  build.model.threads = threads;
  return build;
}

PackagedModel ForGpu(const std::string& name, uint32_t threads, const Names& features = {}) {
  PackagedModel build{.program = {.arch = "any",
                                  .buffers = {{.bytes = 4, .on_gpu = true}},
                                  .kernels = {{.threads = threads}},
                                  .steps = {{.engine = fb::Engine::Gpu}},
                                  .gpu_features = features}};
  build.model.device = name;
  build.model.gpu = std::make_unique<fb::BuildInfoT>(fb::BuildInfoT{.name = name});
  return build;
}

Names Ranked(const std::vector<PackagedModel>& builds, bool is_software) {
  const Host host{"aarch64", [](const std::string& feature) { return feature != "i8mm"; }, 4,
                  [&] { return GpuAbilities{"Mali", is_software, {"shaderFloat16"}, 256}; }};
  Names devices;
  for (const PackagedModel& build : RankBuilds(builds, host, BuildKind::kAny))
    devices.push_back(build.model.device);
  return devices;
}

TEST_CASE("builds rank by device, then by the features and the cores that they use") {
  const std::vector<PackagedModel> builds = {ForCpu("plain", {"neon"}),
                                             ForCpu("plain too", {"neon"}),
                                             ForCpu("eight", {"neon"}, 8),
                                             ForCpu("four", {"neon"}, 4),
                                             ForCpu("dot", {"neon", "dotprod"}),
                                             ForCpu("newest", {"neon", "dotprod", "i8mm"}),
                                             ForGpu("Large", 1024),
                                             ForGpu("Adreno", 64, {"shaderFloat16"}),
                                             ForGpu("Mali", 64)};
  CHECK(Ranked(builds, false) ==
        Names{"Mali", "Adreno", "dot", "four", "plain", "plain too", "eight"});
  CHECK(Ranked(builds, true) ==
        Names{"dot", "four", "plain", "plain too", "eight", "Mali", "Adreno"});
  CHECK_THAT(Complaint([&] { Ranked({builds[5], builds[6]}, false); }),
             Says("newest needs i8mm") && Says("Invocations of 1024, but Mali has 256"));
}

}  // namespace
}  // namespace tiletune
