#include "proto/builds.h"

#include "common/arm_cores.h"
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
                                  .steps = {{.engine = fb::Engine::Gpu}},
                                  .gpu_features = features}};
  build.program.kernels.emplace_back().threads = threads;
  build.model.device = name;
  build.model.gpu = std::make_unique<fb::BuildInfoT>(fb::BuildInfoT{.name = name});
  return build;
}

PackagedModel ForCore(const std::string& core, const Names& features = {"neon"}) {
  PackagedModel build = ForCpu(core, features);
  build.model.cpu = std::make_unique<fb::BuildInfoT>(fb::BuildInfoT{.core_ids = ArmCoreIds(core)});
  return build;
}

struct MadeUpPhone : TtMachine {
  bool is_software;
  Names core_names;
};

Names Ranked(const std::vector<PackagedModel>& builds, bool is_software, const Names& cores = {}) {
  const auto has = [](const TtMachine*, const TtFeature* f) {
    return f->name != std::string("i8mm");
  };
  const auto any_core = [](const TtMachine* machine, const uintptr_t* ids, bool is_listed) {
    std::set<uintptr_t> listed;
    while (*ids != 0) listed.insert(*ids++);
    return std::ranges::any_of(
        static_cast<const MadeUpPhone*>(machine)->core_names,
        [&](const std::string& core) { return listed.contains(ArmCoreIds(core)[0]) == is_listed; });
  };
  const auto find_gpu = [](const TtMachine* machine, TtGpuAbilities* gpu) {
    *gpu = {"Mali", static_cast<const MadeUpPhone*>(machine)->is_software, {"shaderFloat16"}, 256};
    return true;
  };
  const MadeUpPhone phone{{"aarch64", 4, has, any_core, find_gpu}, is_software, cores};
  Names devices;
  for (const PackagedModel& build : RankBuilds(builds, phone, kTtAnyBuild))
    devices.push_back(build.model.device);
  return devices;
}

TEST_CASE("builds rank by the type of core, and little cores' are for a thread with no other") {
  const std::vector<PackagedModel> builds = {ForCore("cortex-a53"), ForCore("cortex-a55"),
                                             ForCore("cortex-x1"), ForCore("cortex-a76")};
  CHECK(Ranked(builds, false, {"cortex-a55", "cortex-a76"}) ==
        Names{"cortex-a76", "cortex-x1", "cortex-a55", "cortex-a53"});
  CHECK(Ranked(builds, false, {"cortex-a55"}) ==
        Names{"cortex-a55", "cortex-a53", "cortex-x1", "cortex-a76"});
  // This phone's system says that all its cores have what only the little ones do.
  CHECK(Ranked({ForCore("cortex-a76", {"neon", "dotprod"}), builds[2]}, false,
               {"cortex-a55", "exynos-m3"}) == Names{"cortex-x1"});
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
