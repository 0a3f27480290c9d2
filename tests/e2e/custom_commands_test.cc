// A user's own kernel, through the commands that serve ours.

#include "agent/runtime/executable.h"
#include "tests/support/application.h"
#include "tests/support/catch.h"
#include "tests/support/custom_kernel.h"
#include "tests/support/lavapipe.h"

namespace tiletune {
namespace {

TEST_CASE("the example kernels in C are tuned with no failure", "[slow]") {
  const Sandbox sandbox;
  CopyExampleKernels();
  const auto results =
      TiletuneJson("tune blur.toml dense.toml packed_dense.toml --trials 7")["results"];
  REQUIRE(results.size() == 3);
  for (const auto& tuned : results) {
    CHECK(tuned["trials"] == 7);
    CHECK(tuned["failures"].empty());
    CHECK(tuned["gflops"].is_null() ==
          tuned["workload"].get<std::string>().starts_with("custom:name=blur,"));
  }
}

TEST_CASE("the example shader is tuned, and exported with its dispatch and its defines", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe gpu;
  CopyExampleKernels();
  const std::string kernel = " transpose.toml --device vulkan";
  const auto tuned = TiletuneJson("tune --trials 3 --pin TILE=16" + kernel)["results"][0];
  CHECK(tuned["failures"].empty());
  const auto exported = TiletuneJson("export --name t -o t --require-tuned" + kernel);
  const auto dispatch = exported["dispatches"][0];
  CHECK(dispatch["workgroups"] == nlohmann::json{63, 38, 1});
  CHECK(dispatch["workgroup_size"][0] == 16);
  CHECK(dispatch["bindings"] == nlohmann::json{"matrix", "transposed"});
  CHECK(ReadFile("t/" + dispatch["shader"].get<std::string>()).starts_with("\x03\x02\x23\x07"));
  CHECK_THAT(ReadFile("t/t_defines.h"), Says("#define TILE 16\n"));
  CHECK_THAT(Tiletune("tune transpose.toml").err, Says("add --device vulkan"));
}

TEST_CASE("a kernel's search resumes, is looked up and reported, and is forgotten after an edit",
          "[slow]") {
  const Sandbox sandbox;
  CopyExampleKernels();
  TiletuneJson("tune blur.toml --trials 4");
  const auto tuned = TiletuneJson("tune blur.toml --trials 12")["results"][0];
  CHECK(tuned["new_trials"] == 8);
  for (const auto& row :
       {TiletuneJson("best")["results"][0], TiletuneJson("best blur.toml")["results"][0],
        TiletuneJson("run blur.toml"), TiletuneJson("show blur.toml")})
    CHECK(row["config"] == tuned["config"]);
  CHECK(Sql("SELECT workload AS x FROM winners") == Words{tuned["workload"]});
  CHECK_THAT(Tiletune("show blur.toml --config LANES=8").out, Says("#define LANES 8\n"));
  CHECK_THAT(Tiletune("show blur.toml --emit llvm").out, Says("@blur("));
  TiletuneJson("report -o page.html");
  CHECK_THAT(ReadFile("page.html"), Says("Knobs that mattered") && Says(">TILE_X<"));

  WriteFile("blur.c", ReadFile("blur.c") + "int edited;\n");
  CHECK(Tiletune("best blur.toml --json").Json()["results"].empty());
  CHECK(TiletuneJson("show blur.toml")["config_source"] == "default");
}

TEST_CASE("another's log gives its times, and none of its source") {
  const Sandbox sandbox;
  WriteKernel("k.c", "void k(int* y) { *y = 7; } // secret",
              "outputs.y = { shape = [1], dtype = \"int32\" }\nknobs.A = [\"<b>$(id)';--\"]");
  const auto tuned = TiletuneJson("tune k.toml --db theirs.db")["results"][0];
  TiletuneJson("db export --db theirs.db -o theirs.jsonl");
  CHECK_THAT(ReadFile("theirs.jsonl"), !Says("secret"));
  TiletuneJson(GENERATE("db merge theirs.db", "db import theirs.jsonl"));
  CHECK(TiletuneJson("best k.toml")["results"][0]["config"] == "A=<b>$(id)';--");

  const Variable no_clang("TILETUNE_CLANG", "/nonexistent");
  CHECK(TiletuneJson("best")["results"][0]["seconds"] == tuned["seconds"]);
  TiletuneJson("report -o page.html");
  CHECK_THAT(ReadFile("page.html"), Says("&#60;b&#62;$(id)") && !Says("<b>$(id)"));
  for (const std::string command : {"run ", "tune ", "show ", "export --name k -o k "}) {
    const Finished refused = Tiletune(command + tuned["workload"].get<std::string>());
    CHECK(refused.status == 2);
    CHECK_THAT(refused.err, Says("name the kernel's .toml file"));
  }
}

TEST_CASE("with no Clang, tiletune says which to install") {
  const Sandbox sandbox;
  CopyExampleKernels();
  const Variable path("PATH", "/nonexistent");
  const Finished refused = Tiletune("tune blur.toml");
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, Says("apt install clang-19") && Says("pip install ziglang"));
  CHECK(LoggedTrials() == 0);
}

TEST_CASE("a user's space of a trillion configs is described and searched", "[slow]") {
  const Sandbox sandbox;
  std::string toml = "constraints = [\"A < B\"]\noutputs.y.shape = [1]\n";
  for (const std::string knob : {"A", "B", "C", "D"})
    toml += "knobs." + knob + ".range = [1, 1000]\n";
  WriteKernel("k.c", "void k(float* y) { volatile int v = A + B + C + D; *y = v > 0; }", toml);
  const auto space = TiletuneJson("space k.toml")["spaces"][0];
  CHECK(space["size_is_estimate"] == true);
  CHECK(space["size"].get<double>() == Approx(5e11).epsilon(0.1));
  CHECK(TiletuneJson("tune k.toml --trials 10")["results"][0]["trials"] == 10);
}

TEST_CASE("a user's kernel is exported as a library, and as a header for each device", "[slow]") {
  SkipUnless(HostArch() == "x86_64", "it needs an x86 machine");
  const Sandbox sandbox;
  WriteKernel("k.c", R"(#include <math.h>
void k(const float* x, float* sum, float* spare) {
  for (int i = 0; i < 4; ++i) spare[i] = exp2f(x[i]);
  for (int i = 0; i < 4; ++i) sum[i] += spare[i] * SCALE;
})",
              "inputs = { x.shape = [4], sum.shape = [4] }\noutputs.sum = {}\n"
              "scratch.spare.shape = [4]\nknobs.SCALE = [1, 10]");
  // It has a k of its own, as a program that was built from the same source would.
  WriteFile("main.c", R"(#include <stdio.h>
#include "f/f.h"
#include DEFINES
#include "k.c"
int main(void) {
  static _Alignas(64) float x[4] = {0, 1, 2, 3}, sum[4] = {1, 1, 1, 1}, workspace[64];
  if (!f_supported() || f_workspace_bytes() > sizeof workspace) return 1;
  f(x, sum, workspace, NULL);
  printf("%g ", sum[3]);
  k(x, sum, workspace);
  printf("%g", sum[3]);
})");
  const auto run = [](const std::string& devices, const std::string& defines,
                      const std::string& compiler, Words emulator) {
    TiletuneJson("export k.toml --config SCALE=10 --name f -o f" + devices);
    Succeed({compiler, "-static", "-Wall", "-Werror", "-DDEFINES=\"f/" + defines + "\"", "main.c",
             "f/libf.a", "-lm"});
    emulator.emplace_back("./a.out");
    return Succeed(emulator);
  };
  CHECK(run("", "f_defines.h", "cc", {}) == "81 161");
  CHECK(run(SnapshotOf("armv7", "neon"), "f_defines.h", "arm-linux-gnueabihf-gcc", {"qemu-arm"}) ==
        "81 161");
  CHECK(run(ArmSnapshot("little", "0xd03") + ArmSnapshot("big", "0xd08"),
            "f_defines_big_cpu_neon.h", "aarch64-linux-gnu-gcc", {"qemu-aarch64"}) == "81 161");
}

}  // namespace
}  // namespace tiletune
