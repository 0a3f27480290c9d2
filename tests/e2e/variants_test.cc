// One library for several devices, run under qemu as each of them and as others.

#include <deque>
#include <filesystem>

#include "agent/runtime/executable.h"
#include "common/cores.h"
#include "common/error.h"
#include "tests/support/application.h"
#include "tests/support/catch.h"
#include "tests/support/rig.h"

namespace tiletune {
namespace {

void Build(const std::string& compiler) {
  BuildApplication("any_m.c", {compiler, "-static", "-DVARIANTS"},
                   {"layer/liblayer.a", "layer/tiletune_pool.c"});
}

TEST_CASE("an x86 library takes the best instruction set, then its own core, or else a baseline",
          "[slow]") {
  SkipUnless(HostArch() == "x86_64", "it needs an x86 machine");
  const Sandbox sandbox;
  const std::string avx2 = "sse4_2 avx2 fma";
  TiletuneJson(kExportAnyM + SnapshotOf("x86_64", "sse4_2", "old") +
               SnapshotOf("x86_64", avx2, "intel", "cpu family : 6\nmodel : 60") +
               SnapshotOf("x86_64", avx2, "amd", "cpu family : 23\nmodel : 49") +
               SnapshotOf("x86_64", avx2 + " avx512f avx512bw avx512dq avx512vl", "wide"));
  Build("cc");
  for (const auto& [cpu, variant] :
       std::map<std::string, std::string>{{"Haswell", "intel/cpu (avx2)"},
                                          {"EPYC-Rome", "amd/cpu (avx2)"},
                                          {"Broadwell", "intel/cpu (avx2)"},
                                          {"EPYC-Rome,-fma", "old/cpu (sse4)"},
                                          {"Haswell,-xsave", "old/cpu (sse4)"},
                                          {"Opteron_G1", "baseline (sse2)"}}) {
    CHECK(Succeed({"qemu-x86_64", "-cpu", cpu, "application"}) == variant + "\n");
  }
}

TEST_CASE("an aarch64 library takes the fastest core that its thread may use", "[slow]") {
  const Sandbox sandbox;
  TiletuneJson(kExportAnyM + ArmSnapshot("little", "0xd03") + ArmSnapshot("pi4", "0xd08") +
               ArmSnapshot("pi5", "0xd0b") + ArmSnapshot("cheap", "0xd05"));
  Build("aarch64-linux-gnu-gcc");
  const auto run_as = [](const std::string& cpu, Words launcher = {"env"}) {
    launcher.insert(launcher.end(), {"qemu-aarch64", "-L", std::filesystem::absolute("root"),
                                     "-cpu", cpu, "application"});
    return Succeed(launcher);
  };
  SkipUnless(HostArch() == "x86_64",
             "it needs an x86 machine");  // An ARM machine's own sysfs would show through.
  CHECK(run_as("cortex-a53") == "little/cpu (neon)\n");
  CHECK(run_as("cortex-a72") == "pi4/cpu (neon)\n");
  CHECK(run_as("cortex-a76") == "pi5/cpu (neon)\n");
  CHECK(run_as("neoverse-n1") == "pi4/cpu (neon)\n");

  CHECK(run_as("cortex-a35") == "little/cpu (neon)\n");

  // A phone of A55s and one big core, whatever the thread finds in its own register.
  const std::vector<int> cores = AllowedCores();
  const auto give_big_core = [&](const std::string& midr) {
    for (const int core : cores) {
      const auto folder =
          fmt::format("root/sys/devices/system/cpu/cpu{}/regs/identification", core);
      CreateFolder(folder);
      WriteFile(folder + "/midr_el1", core == cores.back() ? midr : "0x00000000411fd050\n");
    }
  };
  give_big_core("0x00000000414fd0b1\n");
  CHECK(run_as("cortex-a53") == "pi5/cpu (neon)\n");
  give_big_core("0x00000000411fd411\n");  // An A78, which has no variant.
  CHECK(run_as("cortex-a53") == "pi4/cpu (neon)\n");
  if (cores.size() == 1) Skip("the rest needs two cores");
  CHECK(run_as("cortex-a76", {"taskset", "-c", std::to_string(cores[0])}) == "cheap/cpu (neon)\n");
}

TEST_CASE("variants that cannot be told apart become one, with a note, and it still has a name") {
  const Sandbox sandbox;
  CHECK_THAT(
      Tiletune(kExportAnyM + ArmSnapshot("pi", "0xd08") + " --device cpu --device cpu:all").err,
      Says("cannot tell pi/cpu:all on 4 threads from pi/cpu on 1 thread"));
  Build("aarch64-linux-gnu-gcc");
  CHECK(Succeed({"qemu-aarch64", "application"}) == "pi/cpu (neon)\n");
}

TEST_CASE("an ARMv7 library runs with FMA, without it, and without NEON", "[slow]") {
  const Sandbox sandbox;
  const Finished exported =
      Tiletune(kExportAnyM + SnapshotOf("armv7", "neon", "a9") +
               SnapshotOf("armv7", "neon vfpv4", "a15") + SnapshotOf("armv7", "neon vfpv4", "a7"));
  CHECK_THAT(exported.err, Says("cannot tell a7/cpu on 1 thread from a15/cpu"));
  Build("arm-linux-gnueabihf-gcc");
  CHECK(Succeed({"qemu-arm", "-cpu", "cortex-a15", "application"}) == "a15/cpu (neonfma)\n");
  CHECK(Succeed({"qemu-arm", "-cpu", "cortex-a9", "application"}) == "a9/cpu (neon)\n");
  CHECK(Succeed({"qemu-arm", "-cpu", "cortex-r5f", "application"}) == "baseline (vfp)\n");
}

TEST_CASE("devices in the log make variants by their labels, which stay text") {
  SkipUnless(HostArch() == "x86_64", "it needs an x86 machine");
  const Sandbox sandbox;
  const std::string label = "a\"b\\00*%s{}";
  const std::string workload = "packed_dense:m=13,n=37,k=29,epilogue=bias+residual+relu";
  const Words devices = {"--device", "plain/cpu", "--device", label + "/cpu", "--require-tuned"};
  {
    const ListeningAgent plain("plain", {"--label", "plain"});
    const ListeningAgent odd("odd", {"--label", label});
    TiletuneJson("tune " + workload + " --trials 1 --isa sse2 --agent " + plain.pairing_file);
    TiletuneJson("tune " + workload + " --trials 1 --isa sse4 --agent " + odd.pairing_file);
  }
  const auto kernels =
      TiletuneJson("export " + workload + " --name layer -o layer", devices)["kernels"];
  CHECK_THAT(Tiletune("export " + workload + " --name x -o x --device plane/cpu").err,
             Says("the log has") && Says("plain/cpu"));
  REQUIRE(kernels.size() == 2);
  CHECK(kernels[1]["variant"] == "plain/cpu (sse2)");
  CHECK(kernels[1]["features"].empty());
  TiletuneJson("export dense:m=5/6,n=7,k=40,batch=2,layout=kn --name x -o x --isa sse4 --isa sse2");
  WriteFile("main.c",
            "#include <stdio.h>\n#include \"layer/layer.h\"\n#include \"x/x.h\"\n"
            "int main(void) { return puts(layer_variant()) < 0 || "
            "!x_m5_n7_k40_batch2_kn_dense_supported(); }");
  Succeed({"cc", "-std=c99", "main.c", "layer/liblayer.a", "x/libx.a"});
  CHECK(Succeed({"./a.out"}) == label + "/cpu (sse4)\n");
}

TEST_CASE("unlike agents make a variant each") {
  const Sandbox sandbox;
  Words agents;
  std::deque<ListeningAgent> running;
  for (const std::string core : {"cortex-a9", "cortex-a15"}) {
    Words options = {"--label", core, "--worker"};
    std::ranges::copy(Emulated(core, "tiletune-worker"), std::back_inserter(options));
    agents.insert(agents.end(), {"--agent", running.emplace_back(core, options).pairing_file});
  }
  const auto kernels = TiletuneJson("export dense:m=1,n=1,k=1 --name x -o x", agents)["kernels"];
  REQUIRE(kernels.size() == 3);
  CHECK(kernels[0]["variant"] == "cortex-a15/cpu (neonfma)");
  CHECK(kernels[1]["variant"] == "cortex-a9/cpu (neon)");
}

TEST_CASE("devices that cannot share a library are refused") {
  const Sandbox sandbox;
  const std::string two = ArmSnapshot("a", "0xd03") + ArmSnapshot("b", "0xd08");
  for (const auto& [options, complaint] : std::map<std::string, std::string>{
           {two + SnapshotOf("armv7", "neon"), "a library for each architecture"},
           {two + " --abi linux-armhf", "--abi linux-armhf is for armv7, but a/cpu is aarch64"},
           {two + " --device a/cpu", "no --device has the label of 'b.json'"},
           {two + " --device cpu --device c/cpu", "no --snapshot is of 'c/cpu'"},
           {" --device cpu --device vulkan", "a package is for one GPU"},
           {" --device vulkan --abi android-arm64", "leave out --abi"},
           {" --abi ios", "use android-arm64, "}}) {
    const Finished refused = Tiletune("export dense:m=1,n=1,k=1 --name x -o x" + options);
    CHECK(refused.status == 2);
    CHECK_THAT(refused.err, Says(complaint));
  }
  CHECK_FALSE(std::filesystem::exists("x"));
}

}  // namespace
}  // namespace tiletune
