// What becomes of each way in which a user's own kernel can be wrong.

#include <csignal>

#include "agent/runtime/executable.h"
#include "tests/support/application.h"
#include "tests/support/catch.h"
#include "tests/support/custom_kernel.h"
#include "tests/support/lavapipe.h"
#include "tests/support/rig.h"

namespace tiletune {
namespace {

// By the value of the knob CASE: the outcome, and a part of its detail.
using Verdicts = std::map<std::string, std::pair<std::string, std::string>>;

// y is to be twice x.
void WriteDoubler(const std::string& name, const std::string& source, const Verdicts& verdicts,
                  const std::string& head) {
  std::vector<float> x;
  std::vector<float> y;
  for (float i = 1; i <= 64; ++i) {
    x.push_back(i);
    y.push_back(2 * i);
  }
  WriteFloats("x.npy", x);
  WriteFloats("y.npy", y);
  std::string cases = "\"right\"";
  for (const auto& [value, verdict] : verdicts) cases += ", \"" + value + "\"";
  WriteKernel(name, source,
              head + "inputs.x = \"x.npy\"\noutputs.y = \"y.npy\"\nknobs.CASE = [" + cases + "]\n");
}

// While the result lives, this shell script stands in for Clang.
Variable FakeClang(const std::string& script) {
  WriteFile("fake-clang", "#!/bin/sh\n" + script);
  std::filesystem::permissions("fake-clang", std::filesystem::perms::owner_all);
  return {"TILETUNE_CLANG", "./fake-clang"};
}

void CheckVerdicts(const Verdicts& verdicts, const std::string& options) {
  const auto tuned = TiletuneJson("tune k.toml --strategy grid" + options)["results"][0];
  CHECK(tuned["config"] == "CASE=right");
  CHECK(tuned["trials"] == verdicts.size() + 1);
  for (const auto& [value, verdict] : verdicts) {
    CAPTURE(value);
    const std::string rest = " AS x FROM trials WHERE config = 'CASE=" + value + "'";
    CHECK(Sql("SELECT outcome" + rest) == Words{verdict.first});
    CHECK_THAT(Sql("SELECT detail" + rest).at(0), Says(verdict.second));
  }
}

TEST_CASE("each fault of a kernel in C is a typed outcome that costs one trial", "[slow]") {
  const Sandbox sandbox;
  const Verdicts verdicts = {
      {"malformed", {"compile_error", "k.c:20:"}},
      {"allocates", {"compile_error", "k.c imports malloc, but"}},
      {"is_off", {"wrong_result", "y[5]"}},
      {"skips", {"wrong_result", "y[63]"}},
      {"accumulates", {"wrong_result", "y[0]"}},
      {"works_once", {"wrong_result", "y[0]"}},
      {"writes_after", {"crash", "y"}},
      {"reads_before", {"crash", "x"}},
      {"writes_input", {"crash", "x"}},
      {"asserts", {"crash", "SIGTRAP"}},
      {"hangs", {"timeout", ""}},
  };
  WriteDoubler("k.c", R"(#include <assert.h>
#include <stdlib.h>
#define right
#define is_off y[5] *= 1.001f;
#define skips y[63] = before;
#define accumulates y[0] += before;
#define works_once static int calls; y[0] += calls++ > 0;
#define writes_after y[64] = 0;
#define reads_before (void)((volatile const float*)x)[-1];
#define writes_input *(volatile float*)x = 0;
#define asserts assert(x[0] < 0);
#define hangs for (volatile int i = 0; i == 0;) {}
#define allocates void* volatile p = malloc(4);
#define malformed y[0] = unknown;

void k(const float* x, float* y) {
  const float before = y[63];
  for (int i = 0; i < 64; ++i) y[i] = 2 * x[i];
  (void)before;
  CASE
}
)",
               verdicts, "timeout = 0.1\n");
  CheckVerdicts(verdicts, "");
}

TEST_CASE("each fault of a user's shader is a typed outcome that costs one trial", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe gpu;
  const Verdicts verdicts = {
      {"malformed", {"compile_error", "k.comp:17: 'unknown'"}},
      {"hoards", {"compile_error", "bytes of shared memory"}},
      {"is_off", {"wrong_result", "y[5]"}},
      {"skips", {"wrong_result", "y[63]"}},
      {"writes_after", {"crash", "y"}},
      {"writes_input", {"crash", "x"}},
  };
  WriteDoubler("k.comp", R"(#version 450
layout(local_size_x = 4, local_size_y = 2) in;
layout(binding = 0) buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
#define right
#define is_off if (i == 5) twice *= 1.001;
#define skips if (i == 63) return;
#define writes_after y[64 + i] = 0;
#define writes_input x[i] = 0;
#define hoards } shared float hoard[1 << 20]; void Fill() { uint i; float twice = hoard[i];
#define malformed twice = unknown;

void main() {
  const uvec3 id = gl_GlobalInvocationID;
  const uint i = (id.x + 8 * id.y + 32 * id.z) % x.length();
  float twice = 2 * x[i];
  CASE
  y[i] = twice;
}
)",
               verdicts, "workgroups = [2, 2, 2]\n");
  CheckVerdicts(verdicts, " --device vulkan");
}

TEST_CASE("a kernel that copies what lies past its input to past its output is caught", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe gpu;
  const bool is_shader = GENERATE(false, true);
  const auto [work, buffers] = GENERATE(table<std::string, std::string>({
      {"y[i] = x[i]", "inputs.x.shape = [60]\noutputs.y.shape = [60]\n"},
      {"y[i] = 2 * y[i]", "inputs = { x.shape = [1], y.shape = [60] }\noutputs.y = {}\n"},
  }));
  CAPTURE(is_shader, work);
  const std::string loop = "{ for (int i = 0; i < N; ++i) " + work + "; }";
  const std::string toml = buffers + "knobs.N = [60, 64]\n";
  if (is_shader) {
    WriteKernel("k.comp", R"(#version 450
layout(binding = 0) buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
void main() )" + loop,
                "workgroups = 1\n" + toml);
  } else {
    WriteKernel("k.c", "void k(const float* x, float* y) " + loop, toml);
  }
  const auto tuned = TiletuneJson(is_shader ? "tune k.toml --device vulkan" : "tune k.toml");
  CHECK(tuned["results"][0]["config"] == "N=60");
  CHECK(tuned["results"][0]["failures"] == nlohmann::json{{"crash", 1}});
}

TEST_CASE("a kernel that counts on what its outputs or its scratch held is caught", "[slow]") {
  const Sandbox sandbox;
  const std::string held = "what an output or a scratch buffer held";
  const Verdicts verdicts = {{"from_maximum", {"wrong_result", held}},
                             {"from_minimum", {"wrong_result", held}},
                             {"from_scratch", {"wrong_result", held}}};
  WriteDoubler("k.c", R"(#include <math.h>
#define right y[i] = 2 * x[i]
#define from_maximum y[i] = fmaxf(y[i], 2 * x[i])
#define from_minimum y[i] = fminf(y[i], 2 * x[i])
#define from_scratch y[i] = s[i] = isnan(s[i]) ? 2 * x[i] : s[i]
void k(const float* x, float* y, float* s) { for (int i = 0; i < 64; ++i) CASE; })",
               verdicts, "scratch.s.shape = [64]\n");
  CheckVerdicts(verdicts, "");

  WriteKernel("k.c", "void k(int* y) { for (int i = 0; i < N; ++i) y[i] = -1; }",
              "outputs.y = { shape = [8], dtype = \"int32\" }\nknobs.N = [8, 7]\n");
  CHECK(TiletuneJson("tune k.toml")["results"][0]["failures"] ==
        nlohmann::json{{"wrong_result", 1}});
  WriteFile("k.toml", ReadFile("k.toml") + "default.N = 7\n");
  CHECK_THAT(Tiletune("tune k.toml").err, Says("default config") && Says(held));
}

TEST_CASE("a buffer that is taken as another type is refused with its dtype", "[slow]") {
  const Sandbox sandbox;
  const auto [parameter, dtype, complaint] = GENERATE(table<std::string, std::string, std::string>({
      {"const float* restrict x", "float64",
       R"(as float, but that is float64; give it dtype = "f)"},
      {"const uint8_t* x", "float32", R"(dtype = "uint8")"},
      {"const uint8_t* x", "int8", R"(dtype = "uint8")"},
      {"const float x[][2]", "int32", R"(dtype = "float32")"},
      {"const float x[][2]", "float32", ""},
      {"const int64_t* x", "int64", ""},
      {"const uint16_t* x", "float16", ""},
      {"const Four* x", "float32", ""},
      {"const void* x", "int8", ""},
  }));
  CAPTURE(parameter, dtype);
  WriteKernel("k.c",
              "#include <stdint.h>\ntypedef float Four __attribute__((vector_size(16)));\nvoid k(" +
                  parameter + ", float* y) { *y = 1; }",
              "flags = [\"-Wall\", \"-Werror\"]\ninputs.x = { shape = [2, 2], dtype = \"" + dtype +
                  "\" }\noutputs.y.shape = [1]\nknobs.A = [1]\n");
  const Finished shown = Tiletune("show k.toml --emit asm");
  CHECK((shown.status == 0) == complaint.empty());
  CHECK_THAT(shown.err, Says(complaint));
}

TEST_CASE("a shader's floats must be float32") {
  const Sandbox sandbox;
  const Lavapipe gpu;
  WriteKernel("k.comp", R"(#version 450
layout(binding = 0) buffer Y { vec4 y[]; };
void main() { y[0] = vec4(A); })",
              "workgroups = 1\noutputs.y = { shape = [2], dtype = \"float64\" }\nknobs.A = [1]\n");
  CHECK_THAT(Tiletune("run k.toml --device vulkan").err, Says("y as float, but that is float64"));
}

TEST_CASE("a shader asks for subgroups and features only if its config uses them", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe gpu;
  WriteDoubler("k.comp", R"(#version 450
#extension GL_KHR_shader_subgroup_arithmetic : enable
layout(local_size_x = 64) in;
layout(binding = 0) buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
#define right 2.0
#define reduces subgroupMax(2.0)
#define waits (subgroupBarrier(), 2.0)
void main() { y[gl_LocalInvocationIndex] = CASE * x[gl_LocalInvocationIndex]; })",
               {{"reduces", {}}, {"waits", {}}}, "workgroups = 1\n");
  static constexpr int kBasicAndArithmetic = 5;
  const auto [config, operations, version] = GENERATE(table<std::string, int, char>(
      {{"right", 0, 0}, {"reduces", kBasicAndArithmetic, 3}, {"waits", 1, 3}}));
  const std::string kernel = "k.toml --device vulkan --config CASE=" + config;
  CHECK(TiletuneJson("run " + kernel)["outcome"] == "ok");
  TiletuneJson("export " + kernel + " --name k -o out");
  const auto manifest = nlohmann::json::parse(ReadFile("out/k.json"));
  CHECK(manifest["features"].empty());
  CHECK(manifest["dispatches"][0]["subgroup_operations"] == operations);
  CHECK(ReadFile("out/" + manifest["dispatches"][0]["shader"].get<std::string>()).at(5) == version);
}

TEST_CASE("a kernel that never compiled is tried again with another Clang", "[slow]") {
  const Sandbox sandbox;
  WriteDoubler("k.c",
               "void k(float* x, float* y) { for (int i = 0; i < 64; ++i) y[i] = 2 * x[i]; }", {},
               "");
  {
    const Variable clang = FakeClang(R"(exec clang-19 "$@" -Dfloat=unknown)");
    CHECK_THAT(Tiletune("tune k.toml").out, Says("compile_error"));
  }
  CHECK(TiletuneJson("tune k.toml")["results"][0]["config"] == "CASE=right");
}

TEST_CASE("a config is not blamed for a Clang that is killed, unless that goes on", "[slow]") {
  const Sandbox sandbox;
  WriteDoubler("k.c",
               "void k(float* x, float* y) { for (int i = 0; i < 64; ++i) y[i] = 2 * x[i]; }", {},
               "");
  const Variable clang = FakeClang(R"(
[ -e killed-$# ] || { touch killed-$#; kill -KILL $$; }
[ -e always ] && [ $# != 1 ] && kill -KILL $$
exec clang-19 "$@")");
  CHECK(TiletuneJson("tune k.toml")["results"][0]["failures"].empty());
  CHECK(std::filesystem::exists("killed-1"));

  WriteFile("always", "");
  CHECK_THAT(Tiletune("tune k.toml --db other.db").out, Says("perhaps for lack of memory"));
}

TEST_CASE("Clang does not outlive a tuner that is stopped or killed", "[slow]") {
  const Sandbox sandbox;
  WriteDoubler("k.c", "", {}, "");
  const Variable clang = FakeClang(R"(
[ $# = 1 ] && exec clang-19 "$1"
touch compiling
exec sleep 600)");
  Process tuner(TiletuneCommand("tune k.toml"));
  WaitUntil([] { return std::filesystem::exists("compiling"); });
  tuner.Signal(GENERATE(SIGTERM, SIGKILL));
  CHECK(tuner.Wait().status > 128);
  WaitUntil([&] { return sandbox.Processes().empty(); });
}

TEST_CASE("a buffer that is both read and written is restored before each call", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe gpu;
  WriteFloats("x.npy", {1, 2, 3, 4});
  WriteFloats("y.npy", {2, 3, 4, 5});
  const std::string toml = "inputs.x = \"x.npy\"\noutputs.x = \"y.npy\"\nknobs.A = [1, 2]\n";
  const bool is_shader = GENERATE(false, true);
  if (is_shader) {
    WriteKernel("k.comp", R"(#version 450
layout(local_size_x = A) in;
layout(binding = 0) buffer X { float x[]; };
void main() { x[gl_GlobalInvocationID.x] += 1; })",
                "workgroups = [\"4 / A\"]\n" + toml);
  } else {
    // It crashes if any call, even one that is only timed, sees what an earlier one left.
    WriteKernel("k.c", R"(#include <assert.h>
void k(float* x) {
  assert(x[0] == 1);
  for (int i = 0; i < 4; ++i) x[i * A % 4 + i * A / 4] += 1;
})",
                toml);
  }
  const std::string kernel = is_shader ? "k.toml --device vulkan" : "k.toml";
  const auto tuned = TiletuneJson("tune " + kernel)["results"][0];
  CHECK(tuned["trials"] == 2);
  CHECK(tuned["failures"].empty());
  TiletuneJson("run " + kernel + " --output x=out.npy");
  CHECK(ReadFloats("out.npy") == std::vector<float>{2, 3, 4, 5});
  CHECK(TiletuneJson("run " + kernel + " --input x=x.npy")["max_error"].is_null());
}

TEST_CASE("with no right values, the default config gives them, unless it is at fault") {
  const Sandbox sandbox;
  const auto tune = [](const std::string& counts) {
    WriteKernel("k.c",
                "void k(const float* x, float* y) { for (int i = 0; i < N; ++i) y[i] = *x; }",
                "inputs.x.shape = [1]\noutputs.y.shape = [8]\nknobs.N = " + counts);
    return Tiletune("tune k.toml --json");
  };
  CHECK(tune("[8, 7]").Json()["results"][0]["failures"] == nlohmann::json{{"wrong_result", 1}});
  const Finished refused = tune("[7, 8]");
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Says("its default config, which leaves element 7 of y unwritten"));
  CHECK_THAT(tune("[\"nine\"]").err, Says("ended in compile_error: k.c:1:"));
}

TEST_CASE("a kernel in C has its processor's intrinsics, static data and the maths library",
          "[slow]") {
  SkipUnless(HostArch() == "x86_64", "it needs an x86 machine");
  const Sandbox sandbox;
  WriteFloats("x.npy", {0, 1, 4, 9});
  WriteFloats("y.npy", {1, 3, 18, 515});
  WriteKernel("k.c", R"(#include <math.h>
#include <string.h>
#ifdef __ARM_NEON
#include <arm_neon.h>
#define ADD(a, b) vst1q_f32(a, vaddq_f32(vld1q_f32(a), vld1q_f32(b)))
#else
#include <immintrin.h>
#define ADD(a, b) _mm_storeu_ps(a, _mm_add_ps(_mm_loadu_ps(a), _mm_loadu_ps(b)))
#endif
static float Root(float x) { return (float)pow(x, 0.5); }
float (*steps[])(float) = {exp2f, Root};
volatile long long four = 4;

void k(const float* x, float* y) {
  static float roots[4];
  memset(y, 0, four * sizeof *y);
  for (int i = 0; i < 16 / four; ++i) y[i] = steps[0](x[i]), roots[i] = steps[1](x[i]);
  ADD(y, roots);
})",
              "inputs.x = \"x.npy\"\noutputs.y = \"y.npy\"\nknobs.A = [1]\n");
  CHECK(TiletuneJson("run k.toml")["outcome"] == "ok");
  for (const std::string core : {"cortex-a53", "cortex-a9"}) {
    Words options = Emulated(core, "tiletune-worker");
    options.insert(options.begin(), "--worker");
    const ListeningAgent agent(core, options, Emulated(core, "tiletune-agent"));
    CHECK(TiletuneJson("run k.toml --agent " + agent.pairing_file)["outcome"] == "ok");
  }
}

TEST_CASE("shared memory whose size cannot be checked is refused") {
  const Sandbox sandbox;
  const Lavapipe gpu;
  WriteDoubler("k.comp", R"(#version 450
layout(constant_id = 0) const int N = 1024;
shared float tile[N * 64];
void main() { tile[0] = 1.0; })",
               {}, "workgroups = 1\n");
  CHECK_THAT(Tiletune("run k.toml --device vulkan").err, Says("specialisation constant"));
}

}  // namespace
}  // namespace tiletune
