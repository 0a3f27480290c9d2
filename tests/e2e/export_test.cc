#include "agent/runtime/executable.h"
#include "common/files.h"
#include "tests/support/application.h"
#include "tests/support/catch.h"
#include "tests/support/rig.h"
#include "tests/support/shell.h"

namespace tiletune {
namespace {

const std::string kExportedLayer = "packed_dense:m=13,n=37,k=29,epilogue=bias+residual+relu";

// The two libraries that application.c expects.
void ExportBoth(const std::string& device, const std::string& layer_options) {
  TiletuneJson("export " + kExportedLayer + " --name layer -o layer " + device + " " +
               layer_options);
  WriteFile("net.csv", "name,op,m,n,k,batch,layout\nsmall,dense,5,7,40,2,kn\n,dense,6,7,40,2,kn\n");
  TiletuneJson("export net.csv --name net -o net --config pack=yes " + device);
}

void Compile(const Words& command, const Words& libraries) {
  BuildApplication("application.c", command, libraries);
}

TEST_CASE("a C program links tuned libraries, static or shared, and gets the right answer",
          "[slow]") {
  const Sandbox sandbox;
  const auto tuned = TiletuneJson("tune " + kExportedLayer + " --trials 8")["results"][0];
  ExportBoth("", "--require-tuned");
  const auto manifest = nlohmann::json::parse(ReadFile("layer/layer.json"));
  for (const char* field : {"workload", "device", "config", "seconds"})
    CHECK(manifest[field] == tuned[field]);
  CHECK_FALSE(manifest["features"].empty());

  Compile({"cc", "-std=c99"}, {"layer/liblayer.a", "net/libnet.a"});
  CHECK(Succeed({"./application"}) == "right\n");
  Compile({"c++", "-x", "c++"}, {"-Llayer", "-llayer", "-Lnet", "-lnet", "-Wl,-rpath,layer:net"});
  CHECK(Succeed({"./application"}) == "right\n");
}

TEST_CASE("an exported x86 kernel shares its work among threads, and knows where it cannot run") {
  if (HostArch() != "x86_64") Skip("the rest needs an x86 machine");
  const Sandbox sandbox;
  ExportBoth(SnapshotOf("x86_64", "sse4_2 avx2 fma"),
             "--threads 4 --config tile_m=2,tile_n=8,parts=1x3x2");
  Compile({"cc", "-std=c99"}, {"layer/liblayer.a", "net/libnet.a"});
  CHECK(Succeed({"qemu-x86_64", "-cpu", "max", "application"}) == "right\n");
  CHECK(Succeed({"qemu-x86_64", "-cpu", "max,-fma", "application"}) == "unsupported\n");
  CHECK(Succeed({"qemu-x86_64", "-cpu", "Nehalem", "application"}) == "unsupported\n");
}

TEST_CASE("a library exported for aarch64 runs under qemu") {
  const Sandbox sandbox;
  ExportBoth(SnapshotOf("aarch64", ""), "--threads 4 --config parts=1x2x2");
  Compile({"aarch64-linux-gnu-gcc", "-static"},
          {"layer/liblayer.a", "net/libnet.a", "layer/tiletune_pool.c"});
  CHECK(Succeed({"qemu-aarch64", "-cpu", "cortex-a53", "application"}) == "right\n");
}

TEST_CASE("a library exported for ARMv7 runs under qemu, and knows whether the core has FMA") {
  const Sandbox sandbox;
  const bool has_fma = GENERATE(false, true);
  ExportBoth(SnapshotOf("armv7", has_fma ? "neon vfpv4" : "neon"),
             "--threads 4 --config parts=1x2x2");
  Compile({"arm-linux-gnueabihf-gcc", "-static"},
          {"layer/liblayer.a", "net/libnet.a", "layer/tiletune_pool.c"});
  CHECK(Succeed({"qemu-arm", "-cpu", "cortex-a15", "application"}) == "right\n");
  CHECK(Succeed({"qemu-arm", "-cpu", "cortex-a9", "application"}) ==
        (has_fma ? "unsupported\n" : "right\n"));
}

TEST_CASE("the library holds the very code that was measured, or says that it does not") {
  const Sandbox sandbox;
  const auto tuned = TiletuneJson("tune " + kExportedLayer + " --trials 2")["results"][0];
  const std::string command = "export " + kExportedLayer + " --name layer -o ";
  TiletuneJson(command + "first");
  TiletuneJson(command + "second");
  const std::string library = ReadFile("first/liblayer.so");
  CHECK(library == ReadFile("second/liblayer.so"));
  const Program program = Rig().Build(kExportedLayer, tuned["config"]);
  CHECK(Sql("SELECT program_hash AS x FROM winners") == Words{HashOf(program)});
  for (const fb::KernelT& kernel : program.kernels)
    CHECK(library.find(BytesOf(kernel.image)) % 4096 == 0);

  Sql("UPDATE measurements SET program_hash = 'from another compiler'");
  const Finished stale = Tiletune(command + "third");
  CHECK_THAT(stale.err, Says("out of date") && Says("run tune again"));
  CHECK(nlohmann::json::parse(ReadFile("third/layer.json"))["out_of_date"] == true);
  TiletuneJson("tune " + kExportedLayer + " --trials 2");
  CHECK(TiletuneJson(command + "third")["out_of_date"] == false);
}

TEST_CASE("a name that would break the header, or hide another, is refused") {
  const Sandbox sandbox;
  for (const char* name : {"int32_t", "uintptr_t", "INT32_MAX", "SIZE_MAX", "stdint", "math"}) {
    CHECK_THAT(Tiletune("export dense:m=1,n=1,k=1 -o x --name", {name}).err,
               Says("cannot name a C function"));
  }
  CHECK(sandbox.Files().empty());
  TiletuneJson("export dense:m=1,n=1,k=1 -o x --name int8_layer_t");
}

TEST_CASE("an untuned workload is exported with the default and a note, unless that is forbidden") {
  const Sandbox sandbox;
  const std::string command = "export " + kExportedLayer + " --name layer -o layer";
  CHECK(Tiletune(command + " --require-tuned").status == 1);
  CHECK(sandbox.Files().empty());
  const Finished exported = Tiletune(command + " --json");
  CHECK(exported.Json()["config_source"] == "default");
  CHECK(exported.Json()["seconds"].is_null());
  CHECK_THAT(exported.err, Says("has not been tuned"));
}

}  // namespace
}  // namespace tiletune
