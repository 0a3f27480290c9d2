// Spaces and shaders for GPUs that are not here.

#include <random>

#include "common/files.h"
#include "common/text.h"
#include "kernels/spirv/compile.h"
#include "tests/support/catch.h"
#include "tests/support/errors.h"
#include "tests/support/rig.h"
#include "tests/support/shell.h"
#include "tuner/search/strategy.h"

namespace tiletune {
namespace {

using nlohmann::json;

Problem On(const GpuLimits& gpu, const std::string& workload) {
  return {ParseOne(workload), {.isa = FindIsa(kVulkanIsa), .gpu = gpu}};
}

std::string Rejection(const Problem& problem, const std::string& config) {
  const OrFailure<Program> built = BuildProgram(problem, ParseConfig(config));
  const auto* failure = std::get_if<Failure>(&built);
  return failure != nullptr && failure->fault == Fault::kRejected ? failure->detail : "(accepted)";
}

// What a module asks of a device, read from its own words.
struct Demands {
  uint32_t version = 0;
  std::vector<uint32_t> capabilities;
  std::vector<uint32_t> size;
  uint32_t shared_bytes = 0;
};

Demands DemandsOf(const fb::KernelT& kernel) {
  const std::vector<uint32_t> words = FromBytes<uint32_t>(BytesOf(kernel.image));
  Demands demands{.version = words[1]};
  // By id: a type's size, that of a pointer's target, or a constant's value.
  std::map<uint32_t, uint32_t> values;
  for (size_t at = 5; at < words.size(); at += words[at] >> 16) {
    const uint32_t* x = words.data() + at + 1;
    switch (words[at] & 0xffff) {
      case 16: demands.size.assign(x + 2, x + 5); break;              // OpExecutionMode
      case 17: demands.capabilities.push_back(x[0]); break;           // OpCapability
      case 22: values[x[0]] = x[1] / 8; break;                        // OpTypeFloat
      case 23: values[x[0]] = values[x[1]] * x[2]; break;             // OpTypeVector
      case 28: values[x[0]] = values[x[1]] * values[x[2]]; break;     // OpTypeArray
      case 32: values[x[0]] = values[x[2]]; break;                    // OpTypePointer
      case 43: values[x[1]] = x[2]; break;                            // OpConstant
      case 59: demands.shared_bytes += x[2] == 4 ? values[x[0]] : 0;  // OpVariable, Workgroup
    }
  }
  return demands;
}

void CheckWithin(const Program& program, const json& limits) {
  for (const fb::KernelT& kernel : program.kernels) {
    const Demands demands = DemandsOf(kernel);
    CHECK(demands.version == 0x10000);
    // Shader alone, so that nothing can depend on subgroups.
    CHECK(demands.capabilities == std::vector<uint32_t>{1});
    CHECK(demands.size == std::vector<uint32_t>{kernel.threads, 1, 1});
    CHECK(demands.shared_bytes == kernel.shared_bytes);
    CHECK(kernel.threads <= limits["maxComputeWorkGroupInvocations"]);
    CHECK(kernel.threads <= limits["maxComputeWorkGroupSize"][0]);
    CHECK(kernel.shared_bytes <= limits["maxComputeSharedMemorySize"]);
  }
  for (const fb::BufferT& buffer : program.buffers) {
    CHECK(buffer.bytes <= limits["maxStorageBufferRange"]);
  }
}

Device WithGpu(const json& limits) {
  const json snapshot = {{"arch", "aarch64"},
                         {"files", {{"/proc/cpuinfo", "processor : 0\n"}}},
                         {"gpus", json::array({limits})}};
  return SelectDevice(ParseSnapshot(snapshot.dump(), "test"), {"vulkan"});
}

void CheckSpaces(const json& limits) {
  const Device device = WithGpu(limits);
  std::mt19937_64 random(device.gpu->name.size());
  for (const char* workload :
       {"packed_dense:m=300,n=260,k=520,epilogue=bias+relu", "dense:m=1,n=1000,k=1280"}) {
    const Problem problem{ParseOne(workload), device.target};
    const Space space = SearchSpace(problem);
    std::vector<Point> points = {space.seeds.front()};
    while (points.size() < 4) {
      if (const Point point = space.Random(random); space.Admits(point)) points.push_back(point);
    }
    for (const Point& point : points) {
      CAPTURE(limits["name"], workload, Spell(space.At(point)));
      CheckWithin(ValueOrThrow(BuildProgram(problem, space.At(point))), limits);
    }
  }
}

TEST_CASE("a phone's GPU has its family's registers, and what would spill is tried last") {
  const auto [name, registers] =
      GENERATE(std::pair("Mali-G52 MC2", 60), std::pair("Immortalis-G715", 60),
               std::pair("Adreno (TM) 630", 100), std::pair("Adreno (TM) 740", 128));
  const Device device = WithGpu({{"deviceName", name}});
  CHECK(device.target.gpu->registers == registers);
  CHECK(WithGpu({{"deviceName", "Radeon 680M"}}).target.gpu->registers == 0);

  const Space space = SearchSpace({ParseOne("depthwise:h=56,w=56,c=144,kernel=3"), device.target});
  const auto strategy = MakeStrategy("auto", space, 1, [] { return std::vector<Point>(); });
  std::set<Point> tried;
  std::vector<bool> spills;
  const auto is_fresh = [&](const Point& p) { return space.Admits(p) && !tried.contains(p); };
  while (const std::optional<Point> point = strategy->Propose(is_fresh)) {
    tried.insert(*point);
    spills.push_back(space.estimate(space.At(*point)).would_spill);
    strategy->Observe(*point, 1.0 / static_cast<double>(tried.size()));
  }
  CHECK_FALSE(spills.front());
  CHECK(spills.back());
  CHECK(std::ranges::is_sorted(spills));
}

TEST_CASE("the least GPU that Vulkan allows has spaces whose shaders keep within its limits") {
  CheckSpaces({{"name", "least"},
               {"maxComputeWorkGroupInvocations", 128},
               {"maxComputeWorkGroupSize", {128, 128, 64}},
               {"maxComputeSharedMemorySize", 16384},
               {"maxStorageBufferRange", 1 << 27}});
}

TEST_CASE("real phones' GPUs have spaces whose shaders keep within their limits", "[slow]") {
  const char* folder = std::getenv("TILETUNE_TEST_DATA");
  const auto text = TryReadFile(fmt::format("{}/vulkan_limits.json", folder ? folder : "/missing"));
  if (!text) Skip("$TILETUNE_TEST_DATA has no vulkan_limits.json");
  std::map<std::string, std::string> timers;
  for (const json& limits : json::parse(*text)) {
    CheckSpaces(limits);
    timers[limits["name"]] = WithGpu(limits).gpu->timer();
  }
  CHECK(timers.size() == 30);
  CHECK(timers["powervr-ge8320"] == "fence");
  CHECK(timers["mali-g72-no-timestamps"] == "fence");
  CHECK(timers["mali-g72"] == "timestamps");
}

TEST_CASE("a config beyond a GPU's limits is rejected on the host, by the limit's name") {
  const std::string workload = "dense:m=999,n=999,k=999";
  const Problem small = On({.threads = 256, .shared_bytes = 16384}, workload);
  CHECK(Rejection(small, "tile_m=16x1,tile_n=16x1") == "(accepted)");
  CHECK_THAT(Rejection(small, "tile_m=16x1,tile_n=17x1"), Says("256 threads (maxComputeWorkGroup"));
  CHECK_THAT(Rejection(small, "tile_m=16x8,tile_n=16x8,tile_k=8x4,stage=both"),
             Says("16384 bytes (maxComputeSharedMemorySize)"));
  CHECK_THAT(Rejection(small, "tile_m=8,tile_n=8,split_k=128"), Says("'shared_memory'"));
  CHECK_THAT(Rejection(small, "vector=3"), Says("'vector'"));
  CHECK_THAT(Rejection(small,
                       "tile_m=2147483647x2147483647,tile_n=2147483647x2147483647,"
                       "tile_k=2147483647x2147483647,split_k=2147483647,stage=both"),
             Says("'registers'"));

  // Two tiles of 64 by 64 just fit, and two of 64 by 65 do not.
  const Problem larger = On({.threads = 256, .shared_bytes = 32768}, workload);
  const std::string tiles =
      "tile_m=16x4,tile_n=16x4,tile_k=16x4,split_k=1,vector=1,pack=no,stage=both,pad=";
  CHECK(Rejection(larger, tiles + "no") == "(accepted)");
  CHECK_THAT(Rejection(larger, tiles + "yes"), Says("'shared_memory'"));
}

TEST_CASE("a workload beyond a GPU's limits is refused, by the limit's name") {
  CHECK_THAT(Complaint([] { SearchSpace(On({}, "dense:m=1,n=50257,k=768")); }),
             Says("147 MiB of weight, but this GPU's maxStorageBufferRange is 128 MiB"));
  CHECK_THAT(Complaint([] { SearchSpace(On({}, "dense:m=1,n=1,k=1,epilogue=bias+residual")); }),
             Says("maxPerStageDescriptorStorageBuffers is 4"));
  // This one fills the range, which leaves no room for padding.
  const Problem full = On({}, "packed_dense:m=1,n=8192,k=4096");
  CHECK(Rejection(full, "") == "(accepted)");
  CHECK_THAT(Rejection(full, "tile_n=3x1"), Says("maxStorageBufferRange"));
}

TEST_CASE("every shape has a default on every kind of GPU, which is in its space") {
  std::mt19937 random(1);
  const auto extent = [&] { return 1 + random() % (2U << random() % 12); };
  for (int i = 0; i < 90; ++i) {
    const std::string workload =
        fmt::format("{}:m={},n={},k={},layout={}", i % 2 == 0 ? "dense" : "packed_dense", extent(),
                    extent(), extent(), i % 5 == 0 ? "kn" : "nk");
    CAPTURE(i, workload);
    const Problem problem = On({.kind = static_cast<GpuKind>(i % 3)}, workload);
    const Space space = SearchSpace(problem);
    CHECK(Spell(space.At(space.seeds[0])) == Spell(ValueOrThrow(CompleteConfig(problem, {}))));
  }
}

TEST_CASE("a phone's default for one row splits K across a workgroup") {
  const Config config = ValueOrThrow(CompleteConfig(On({}, "packed_dense:m=1,n=64,k=1216"), {}));
  CHECK(std::get<Factors>(*Find(config, "split_k"))[0] > 1);
}

TEST_CASE("the GPU matmul prints the expected shader") {
  const std::string config =
      "tile_m=2x1,tile_n=2x2,tile_k=1x2,split_k=2,vector=2,pack=no,stage=data,pad=yes,prefetch=no";
  const Problem problem = On({}, "dense:m=3,n=8,k=10,layout=kn,epilogue=bias+relu");
  CheckGolden("kernels/gpu_matmul.comp",
              ValueOrThrow(ListProgram(problem, ParseConfig(config), Listing::kGlsl)));
}

TEST_CASE("a shader that glslang or the validator dislikes does not compile") {
  CHECK_THROWS_WITH(CompileGlsl("#version 450\nvoid main() { x = 1; }"), Says("undeclared"));
  CHECK_THROWS_WITH(CompileGlsl("#version 450\nvoid f() { f(); }\nvoid main() { f(); }"),
                    Says("ecursion"));
  CHECK_THROWS_WITH(CompileGlsl("#version 450\n#extension GL_EXT_scalar_block_layout : require\n"
                                "layout(binding = 0, scalar) buffer B { float a; vec4 b; };\n"
                                "void main() { a = b.x; }"),
                    Says("the SPIR-V is invalid"));
}

}  // namespace
}  // namespace tiletune
