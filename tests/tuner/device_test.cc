#include "tuner/fleet/device.h"

#include <numeric>

#include "common/arm_cores.h"
#include "kernels/ops/registry.h"
#include "tests/support/catch.h"
#include "tests/support/errors.h"
#include "tests/support/rig.h"
#include "tuner/fleet/processor.h"

namespace tiletune {
namespace {

// Four little cores with the highest clock of all, three middle ones and one big one.
DeviceFacts Phone() {
  DeviceFacts facts{.soc = "Test(R) Chip 1", .arch = "aarch64"};
  for (int core = 0; core < 8; ++core) {
    facts.files["/proc/cpuinfo"] +=
        fmt::format("processor\t: {}\nCPU implementer\t: 0x41\nCPU part\t: {}\n\n", core,
                    core < 4 ? "0xd05" : "0xd0b");
    facts.files[fmt::format("/sys/devices/system/cpu/cpu{}/cpufreq/cpuinfo_max_freq", core)] =
        core == 7 ? "2800000\n" : (core < 4 ? "2900000\n" : "2400000\n");
  }
  return facts;
}

DeviceFacts Desktop(const std::string& flags) {
  DeviceFacts facts{.arch = "x86_64"};
  for (int core = 0; core < 4; ++core) {
    facts.files["/proc/cpuinfo"] +=
        fmt::format("processor : {}\nmodel name : Box\nflags : {}\n", core, flags);
    const std::string root = fmt::format("/sys/devices/system/cpu/cpu{}/", core);
    facts.files[root + "topology/thread_siblings_list"] = core < 2 ? "0-1" : "2-3";
    facts.files[root + "cache/index0/level"] = "2";
    facts.files[root + "cache/index0/size"] = "2048K";
    facts.files[root + "cache/index0/shared_cpu_list"] = "0-3";
  }
  return facts;
}

TEST_CASE("clusters are named by speed, and a device by label and cluster") {
  const auto [selector, name, cores] = GENERATE(table<std::string, std::string, std::vector<int>>({
      {"", "cpu:big", {7}},
      {"CPU:Mid", "cpu:mid", {6}},
      {"test-chip-1/cpu:little", "cpu:little", {3}},
      {"cpu:all", "cpu:all", {7, 6, 5, 4, 3, 2, 1, 0}},
      {"cpu:cores=5,4,0", "cpu:cores=0,4-5", {5, 4, 0}},
  }));
  const Device device = SelectDevice(Phone(), {selector});
  CHECK(device.name == "test-chip-1/" + name);
  CHECK(device.cores == cores);
  CHECK(device.target.threads == std::ssize(cores));
  CHECK(SelectDevice(Phone(), {device.name}).fingerprint == device.fingerprint);
}

TEST_CASE("a fingerprint follows the cores and not their names") {
  const auto fingerprint = [](const DeviceFacts& facts, const std::string& selector) {
    return SelectDevice(facts, {selector}).fingerprint;
  };
  DeviceFacts renamed = Phone();
  renamed.label = "other";
  CHECK(fingerprint(Phone(), "cpu:mid") == fingerprint(renamed, "cpu:cores=4"));
  CHECK(fingerprint(Phone(), "cpu:mid") != fingerprint(Phone(), "cpu:big"));
  CHECK(fingerprint(ParseSnapshot(ToSnapshot(Phone()), ""), "cpu") == fingerprint(Phone(), "cpu"));
}

TEST_CASE("a snapshot with a real in place of an integer is refused") {
  const std::string field = GENERATE(R"("hwcap": -1.5)", R"("midrs": [[0, 1e106]])");
  const std::string snapshot = R"({"arch": "aarch64", "files": {}, )" + field + "}";
  CHECK_THAT(Complaint([&] { ParseSnapshot(snapshot, "s.json"); }), Says("whole numbers"));
}

TEST_CASE("a snapshot that nests too deeply for the stack is refused") {
  const std::string snapshot = R"({"arch": "aarch64", "files": {}, "gpus": [{"a": )" +
                               std::string(300'000, '[') + std::string(300'000, ']') + "}]}";
  CHECK_THAT(Complaint([&] { ParseSnapshot(snapshot, "s.json"); }), Says("nests more than"));
}

TEST_CASE("a device that is not there is refused with those that are") {
  const auto complaint = [](const DeviceRequest& request) {
    return Complaint([&] { SelectDevice(Phone(), request); });
  };
  CHECK_THAT(complaint({"cpu:1"}),
             Says("cpu:big (cores 7, cortex-a76)") && Says("cpu:little (cores 0-3"));
  CHECK_THAT(complaint({"cpu:cores=6-9"}), Says("cpu:cores=7"));
  CHECK_THAT(complaint({"pixel/cpu"}), Says("this machine is 'test-chip-1'"));
  CHECK_THAT(complaint({"cpu:mid", 4}), Says("--threads 3 or fewer"));
  CHECK_THAT(complaint({.isa = "avx2"}), Says("use --isa neon"));
  CHECK_THAT(complaint({.isa = "mmx"}), Says("sse4, avx2"));
}

TEST_CASE("extensions come from the device, and --isa leaves only those that it names") {
  const std::string alder_lake = "sse4_2 avx2 fma f16c avx_vnni";
  const std::string zen5 = alder_lake + " avx512f avx512bw avx512dq avx512vl avx512_vnni";
  const auto chosen = [](const std::string& flags, const std::string& limit) {
    return SelectDevice(Desktop(flags), {.isa = limit}).target.isa.name;
  };
  CHECK(chosen(zen5, "") == "avx512+vnni");
  CHECK(chosen(zen5, "avx512") == "avx512");
  CHECK(chosen(zen5, "AVX512_VNNI") == "avx512+vnni");
  CHECK(chosen(zen5, "avx-vnni") == "avx2+f16c+vnni");
  CHECK(chosen(zen5, "avx2") == "avx2+f16c");
  CHECK(chosen(alder_lake, "") == "avx2+f16c+vnni");
  CHECK(chosen(alder_lake, "avx512+vnni") == "avx2+f16c");
  CHECK(chosen("sse4_2 avx2 fma", "avx2+vnni") == "avx2");
  CHECK_THAT(Complaint([] { FindIsa("sse4+vnni"); }), Says("avx512+vnni"));
  CHECK(SelectDevice(Desktop(alder_lake), {}).fingerprint ==
        SelectDevice(Desktop("sse4_2 avx2 fma"), {}).fingerprint);
}

TEST_CASE("a type keeps only the extensions that serve it") {
  const auto narrow = [](const std::string& dtype) {
    const DType type = ParseWorkloads("dense:m=1,n=1,k=1,dtype=" + dtype)[0]->dtype();
    return Narrow(FindIsa("neon+i8mm+fp16"), type).features;
  };
  for (const char* dtype : {"f32", "f16", "f16w", "i8w"}) CHECK(narrow(dtype) == "neon");
  CHECK(narrow("f16,acc=f16") == "neon,fullfp16");
  CHECK(narrow("u8") == "neon,dotprod,i8mm");
}

TEST_CASE("the instruction set is the best that both the device and --isa allow") {
  CHECK(SelectDevice(Desktop("sse4_2 avx2 fma avx512f"), {}).target.isa.name == "avx2");
  CHECK(SelectDevice(Desktop("sse4_2 avx2 fma"), {.isa = "AVX-512"}).target.isa.name == "avx2");
  CHECK(SelectDevice(Desktop("sse4_2 avx2 fma"), {.isa = "sse4"}).target.isa.name == "sse4");
  CHECK(SelectDevice(Desktop("sse2"), {}).target.isa.name == "sse2");
}

TEST_CASE("threads take whole cores first, and a shared cache is divided among its cores") {
  const Device device = SelectDevice(Desktop("sse4_2"), {.threads = 3});
  CHECK(device.cores == std::vector{2, 0, 3});
  CHECK(device.target.l2_bytes == 1 << 20);
  CHECK(WithSiblings(device.facts, std::array{2}) == std::vector{2, 3});
}

TEST_CASE("cores that are offline or outside the cpuset are never used, and keep their names") {
  DeviceFacts facts = Phone();
  facts.files["/sys/devices/system/cpu/online"] = "0-6";
  facts.allowed_cores = {0, 1, 2, 3, 4};
  CHECK(Selectors(facts) == std::vector<std::string>{"cpu:mid", "cpu:little"});
  CHECK(SelectDevice(facts, {}).cores == std::vector{4});
  CHECK(SelectDevice(facts, {"cpu:all"}).cores == std::vector{4, 3, 2, 1, 0});
  CHECK_THAT(Complaint([&] { SelectDevice(facts, {"cpu:big"}); }), Says("core 7 is offline"));
  CHECK_THAT(Complaint([&] { SelectDevice(facts, {"cpu:cores=4-6"}); }),
             Says("cores 5-6 are outside the agent's cpuset"));
}

TEST_CASE("the scheduler's ratings rank cores that no table knows") {
  DeviceFacts facts{
      .arch = "aarch64", .midrs = {{0, 0x7f00fff0}, {1, 0x7f00ffe0}}, .allowed_cores = {0, 1}};
  const std::string cpu = "/sys/devices/system/cpu/cpu";
  facts.files = {{cpu + "0/cpufreq/cpuinfo_max_freq", "3000000"},
                 {cpu + "0/cpu_capacity", "256"},
                 {cpu + "1/cpufreq/cpuinfo_max_freq", "2000000"},
                 {cpu + "1/cpu_capacity", "1024"}};
  CHECK(DescribeProcessor(facts).clusters[0].core == "arm-7f-ffe");
  CHECK(SelectDevice(facts, {"cpu:all"}).target.speeds == std::vector{100, 25});
}

TEST_CASE("a feature that the kernel advertises is dropped if any core lacks it, or may") {
  DeviceFacts facts = Phone();
  facts.hwcap = 1 << 10 | 1 << 20;
  CHECK(DescribeProcessor(facts).features == std::set<std::string>{"dotprod", "fullfp16", "neon"});
  DeviceFacts with_exynos_m3 = facts;
  with_exynos_m3.midrs[7] = 0x531f0020;
  CHECK(DescribeProcessor(with_exynos_m3).features == std::set<std::string>{"neon"});

  facts.files["/sys/devices/system/cpu/present"] = "0-7";
  facts.files["/proc/cpuinfo"] =
      "processor : 0\nprocessor : 7\nCPU implementer : 0x41\nCPU part : 0xd05\n";
  CHECK(DescribeProcessor(facts).clusters[0].core == "unknown");
  CHECK(DescribeProcessor(facts).features == std::set<std::string>{"neon"});
}

TEST_CASE("a cluster shows the sensor that is named for it, or else the hottest") {
  DeviceFacts facts = Phone();
  facts.celsius = {{"BIG", 61}, {"littlecore-thermal", 44}, {"G3D", 70}};
  const std::vector<Cluster> clusters =
      DescribeProcessor(ParseSnapshot(ToSnapshot(facts), "")).clusters;
  CHECK(std::tuple(clusters[0].celsius, clusters[1].celsius, clusters[2].celsius) ==
        std::tuple(61, 70, 44));
}

TEST_CASE("on mixed cores the default work items keep the big ones busy, however slow the little") {
  const Target target = SelectDevice(Phone(), {"cpu:all"}).target;
  const std::string workload =
      GENERATE("packed_dense:m=512,n=768,k=768", "packed_dense:m=1,n=4096,k=4096");
  const Program program = ValueOrThrow(BuildProgram({ParseOne(workload), target}, {}));
  const uint32_t items = program.steps.back().items;
  for (const double little : {0.25, 0.4, 0.6}) {
    const std::vector<double> speeds = {1, 0.86, 0.86, 0.86, little, little, little, little};
    // As the pool hands them out: the next item to the first thread that is free.
    std::vector<double> ends(speeds.size());
    for (uint32_t item = 0; item < items; ++item) {
      const auto thread = std::ranges::min_element(ends) - ends.begin();
      ends[thread] += 1 / speeds[thread] / items;
    }
    CAPTURE(workload, items, little);
    CHECK(std::ranges::max(ends) < 1.2 / std::reduce(speeds.begin(), speeds.end()));
  }
}

// One core for each implementer and part, with no clocks and no ratings.
DeviceFacts WithCores(const std::vector<std::pair<int, int>>& ids) {
  DeviceFacts facts{.arch = "aarch64"};
  for (int core = 0; const auto& [implementer, part] : ids) {
    facts.files["/proc/cpuinfo"] += fmt::format(
        "processor : {}\nCPU implementer : {:#x}\nCPU part : {:#x}\n\n", core++, implementer, part);
  }
  return facts;
}

TEST_CASE("cores with no clocks are ranked by their type, in whatever order they come") {
  using Names = std::vector<std::string>;
  auto [implementer, parts, names] = GENERATE(table<int, std::vector<int>, Names>({
      {0x41, {0xd80, 0xd81, 0xd85}, {"cortex-x925", "cortex-a720", "cortex-a520"}},
      {0x41, {0xd8a, 0xd8b, 0xd8c, 0xd90}, {"c1-ultra", "c1-premium", "c1-pro", "c1-nano"}},
      {0x61, {0x022, 0x023}, {"firestorm-m1", "icestorm-m1"}},
  }));
  do {
    std::vector<std::pair<int, int>> ids;
    for (const int part : parts) ids.emplace_back(implementer, part);
    Names ranked;
    for (const Cluster& cluster : DescribeProcessor(WithCores(ids)).clusters)
      ranked.push_back(cluster.core);
    CHECK(ranked == names);
  } while (std::ranges::next_permutation(parts).found);
}

TEST_CASE("the newer little cores are known to be in-order") {
  for (const int part : {0xd88, 0xd8a, 0xd8f}) CHECK(IsInOrderCore(ArmCoreName(0x41, part)));
  for (const int part : {0xd8b, 0xd8c, 0xd90}) CHECK_FALSE(IsInOrderCore(ArmCoreName(0x41, part)));
}

TEST_CASE("a core that gets a name keeps the fingerprint that logs have for it") {
  CHECK(SelectDevice(WithCores({{0x41, 0xd8b}}), {}).fingerprint == "0ddc525635c37a54");
  CHECK(SelectDevice(WithCores({{0x41, 0xd85}}), {}).fingerprint == "561e2854c239cdde");
}

}  // namespace
}  // namespace tiletune
