#include "tuner/fleet/device.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "common/files.h"
#include "tests/support/catch.h"
#include "tests/support/errors.h"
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

TEST_CASE("the instruction set is the best that both the device and --isa allow") {
  CHECK(SelectDevice(Desktop("sse4_2 avx2 fma avx512f"), {}).target.isa.name == "avx2");
  CHECK(SelectDevice(Desktop("sse4_2 avx2 fma"), {.isa = "AVX-512"}).target.isa.name == "avx2");
  CHECK(SelectDevice(Desktop("sse4_2 avx2 fma"), {.isa = "sse4"}).target.isa.name == "sse4");
  CHECK_THAT(Complaint([] { SelectDevice(Desktop("sse2"), {}); }), Says("SSE4.2"));
}

TEST_CASE("threads take whole cores first, and a shared cache is divided among its cores") {
  const Device device = SelectDevice(Desktop("sse4_2"), {.threads = 3});
  CHECK(device.cores == std::vector{2, 0, 3});
  CHECK(device.target.l2_bytes == 1 << 20);
  CHECK(WithSiblings(device.facts, std::array{2}) == std::vector{2, 3});
}

TEST_CASE("real phones and boards show their fastest cluster first") {
  const char* data = std::getenv("TILETUNE_TEST_DATA");
  if (data == nullptr || !std::filesystem::exists(data)) {
    WARN("skipped: TILETUNE_TEST_DATA names no folder");
    return;
  }
  for (const auto& entry : std::filesystem::directory_iterator(data + std::string("/devices"))) {
    const std::string file = entry.path();
    CAPTURE(file);
    const std::string text = ReadFile(file);
    const std::vector<int> fastest = nlohmann::json::parse(text)["expected"]["clusters"][0]["cpus"];
    const Processor processor = DescribeProcessor(ParseSnapshot(text, file));
    CHECK(std::ranges::includes(processor.clusters[0].cpus, fastest));
  }
}

}  // namespace
}  // namespace tiletune
