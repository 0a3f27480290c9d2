// The files of docs/examples/, used as their first lines say.

#include <filesystem>

#include "common/text.h"
#include "tests/support/application.h"
#include "tests/support/catch.h"

namespace tiletune {
namespace {

const std::string kRoot = TEST_SOURCES "/..";
const std::string kExampleExport =
    "export packed_dense:m=1/8/32,n=96,k=80,epilogue=bias --any-m --name layer -o layer";
// Debian's own, which has its packages.
const std::string kPython = "/usr/bin/python3";

void BuildWithCMake(Words options = {}) {
  options.insert(options.begin(), {"cmake", "-G", "Ninja", "-B", "build", "-Werror=dev"});
  Succeed(options);
  Succeed({"cmake", "--build", "build"});
}

TEST_CASE("the CMake example builds and runs, here and for aarch64", "[slow]") {
  const Sandbox sandbox;
  std::filesystem::copy(kRoot + "/docs/examples/cmake", ".");
  if (GENERATE(false, true)) {
    TiletuneJson(kExampleExport + " --abi linux-aarch64 --threads 2");
    BuildWithCMake({"-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc"});
    CHECK(Succeed({"qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "build/app"}) == "right\n");
  } else {
    TiletuneJson(kExampleExport);
    BuildWithCMake({"-DCMAKE_C_FLAGS=-Wall -Wextra -Werror"});
    CHECK(Succeed({"build/app"}) == "right\n");
  }
}

TEST_CASE("a C++ project links several exports into a shared library, and keeps its own files") {
  const Sandbox sandbox;
  const std::string project = R"(cmake_minimum_required(VERSION 3.19)
project(app LANGUAGES CXX)
add_subdirectory("two of them")
add_subdirectory(third)
include(tiletune-fourth.cmake)
add_library(second SHARED jni.cc)
target_link_options(second PRIVATE -Wl,--no-undefined)
target_link_libraries(second PRIVATE first tiletune::second tiletune::all fourth)
)";
  WriteFile("CMakeLists.txt", project);
  std::string includes;
  std::string calls;
  std::string notes;
  for (const auto& [name, folder] : std::map<std::string, std::string>{{"first", "two of them"},
                                                                       {"second", "two of them"},
                                                                       {"all", "third"},
                                                                       {"fourth", "."}}) {
    notes += Tiletune("export dense:m=1,n=1,k=1 --name " + name, {"-o", folder}).err;
    includes += "#include <" + name + ".h>\n";
    calls += name + "_supported() + ";
  }
  WriteFile("jni.cc", includes + "void* f() { return tiletune_pool_create(" + calls + "0, 0); }");
  CHECK(ReadFile("CMakeLists.txt") == project);
  CHECK_THAT(notes, Says("include(tiletune-fourth.cmake)"));
  BuildWithCMake();

  const Finished refused = Process({"cmake", "-B", "build", "-DANDROID_ABI=arm64-v8a"}).Wait();
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Says("libfirst.a is for linux-"));
}

TEST_CASE("the NumPy example runs") {
  const Sandbox sandbox;
  TiletuneJson(kExampleExport);
  CHECK(Succeed({kPython, kRoot + "/docs/examples/layer.py", "layer/liblayer.so"}) == "right\n");
}

TEST_CASE("a client in Python lists an agent's devices and runs a program") {
  const Sandbox sandbox;
  const ListeningAgent agent("state");
  const auto run = [&](const std::string& workload) {
    WriteFile("program.json", Succeed(TiletuneCommand("show " + workload + " --emit program")));
    return Process({kPython, kRoot + "/docs/examples/client.py", kRoot + "/proto",
                    agent.pairing_file, "program.json"})
        .Wait();
  };
  const Finished right = run("dense:m=4,n=8,k=16");
  INFO(right.err);
  CHECK_THAT(right.out, Says("cpu: ") && Says("vulkan:0: llvmpipe") && Says("right, in "));
  const Finished wrong = run("dense:m=4,n=8,k=16,epilogue=relu");
  CHECK(wrong.status == 1);
  CHECK_THAT(wrong.err, Says("out["));
}

TEST_CASE("an agent describes its service through gRPC's reflection, static or not") {
  const Sandbox sandbox;
  const Words program =
      GENERATE(Words{BuiltProgram("tiletune-agent")},
               Words{"qemu-aarch64", BuiltProgram("../agents/aarch64/tiletune-agent")});
  const ListeningAgent agent("state", {"--insecure", "--worker", BuiltProgram("tiletune-worker")},
                             program);
  // The requests are list_services and file_containing_symbol.
  const std::string answers = Succeed({kPython, "-c", R"(
import grpc, sys
channel = grpc.insecure_channel(sys.argv[1], [("grpc.enable_http_proxy", 0)])
ask = channel.stream_stream("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo")
for answer in ask(iter([b"\x3a\x00", b"\x22\x11tiletune.v1.Agent"])): print(answer))",
                                       agent.address});
  CHECK_THAT(Split(answers, '\n').at(0),
             Says("tiletune.v1.Agent") && Says("grpc.health.v1.Health"));
  CHECK_THAT(Split(answers, '\n').at(1), Says("PutBlob") && Says("missing_blobs"));
}

}  // namespace
}  // namespace tiletune
