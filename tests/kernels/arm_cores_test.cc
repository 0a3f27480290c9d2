// Kernels for in-order cores and for matrix units, under qemu.

#include "kernels/gen/micro_kernels.h"
#include "tests/support/application.h"
#include "tests/support/catch.h"
#include "tests/support/draw.h"
#include "tests/support/rig.h"

namespace tiletune {
namespace {

// Returns whether the config was allowed.
bool CheckIfAllowed(Rig& rig, const std::string& workload, const std::string& config) {
  if (std::holds_alternative<Failure>(
          CompleteConfig(rig.ProblemFor(workload), ParseConfig(config))))
    return false;
  rig.CheckRight(workload, config);
  return true;
}

TEST_CASE("pipelined loops are right for any tile, with data packed or not", "[slow]") {
  const auto [core, dtype] =
      GENERATE(table<std::string, std::string>({{"cortex-a53", "f32"},
                                                {"cortex-a53", "u8"},
                                                {"cortex-a53", "f16"},
                                                {"cortex-a76", "f32"},
                                                {"cortex-a76", "u8"},
                                                {"cortex-a76", "f16,acc=f16"}}));
  Rig rig(core);
  rig.device.target.pipeline = Pipeline::kA55;
  const MicroKernel m =
      MicroKernelFor(ParseOne("dense:m=1,n=1,k=1,dtype=" + dtype)->dtype(), rig.device.target.isa);
  Draw draw(7);
  int checked = 0;
  for (int i = 0; i < 16; ++i) {
    const int64_t rows = 1 + draw.UpTo(8);
    const std::string config = fmt::format(
        "tile_m={}x{},tile_n={},tile_k={}x{},pipeline={},pack_data={}", draw.UpTo(3), rows,
        m.lanes * draw.UpTo(24 / m.registers_per_sum / rows), draw.UpTo(6),
        m.values() * draw.UpTo(2), draw.OneOf({"a53", "a55"}), draw.OneOf({"no", "yes"}));
    const std::string workload =
        i % 4 == 3 ? draw.Conv(dtype)
                   : fmt::format("{}:m={},n={},k={},dtype={},epilogue=bias",
                                 draw.OneOf({"dense", "packed_dense"}), 8 + draw.UpTo(20),
                                 24 + draw.UpTo(40), 16 + draw.UpTo(200), dtype);
    checked += CheckIfAllowed(rig, workload, config) ? 1 : 0;
  }
  CHECK(checked >= 8);
}

TEST_CASE("only an in-order core's default is pipelined") {
  const Sandbox sandbox;
  const auto config = [](const char* part) -> std::string {
    return TiletuneJson("show packed_dense:m=96,n=256,k=256" + ArmSnapshot("a", part))["config"];
  };
  CHECK_THAT(config("0xd03"), Says("pipeline=a53"));
  for (const char* part : {"0xd05", "0xd46", "0xd80"})
    CHECK_THAT(config(part), Says("pipeline=a55"));
  CHECK_THAT(config("0xd0b"), !Says("pipeline"));
}

TEST_CASE("a matrix unit is right at any length of vector, whichever it was compiled for",
          "[slow]") {
  const int bytes = GENERATE(16, 32, 64);
  const std::string unit = GENERATE("sme", "sme2");
  const std::string core = fmt::format("max,sme-default-vector-length={}", bytes);
  if (Skips(core)) return;
  Rig rig(core);
  CHECK(rig.device.target.sme_vector_bytes == bytes);
  Draw draw(bytes);
  for (int i = 0; i < 12; ++i) {
    const std::string dtype = std::array{"f32", "f16", "u8"}[i % 3];
    rig.device.target.threads = i % 5 == 4 ? 3 : 1;
    const std::string tile =
        fmt::format(",tile_m={}x{},tile_n={},tile_k={}x4", draw.UpTo(3),
                    draw.OneOf<int>({3, 4, 9, 32, 40}), 4 * draw.UpTo(20), draw.UpTo(30));
    rig.CheckRight(i % 4 == 3 ? draw.Conv(dtype) : draw.Workload(1, dtype),
                   "unit=" + unit + (i < 3 ? "" : tile));
  }
}

TEST_CASE("a matrix unit competes with NEON, and counts as one for all threads") {
  const Sandbox sandbox;
  const std::string core = "CPU implementer : 0x41\nCPU part : 0xd8b";
  const std::string phone = SnapshotOf("aarch64", "asimddp sme sme2", "phone", core);
  const auto config = [&](const std::string& rest) -> std::string {
    return TiletuneJson("show packed_dense:" + rest + phone)["config"];
  };
  CHECK_THAT(config("m=256,n=512,k=512"), Says("unit=sme2"));
  CHECK_THAT(config("m=8,n=8,k=8"), Says("unit=neon"));
  CHECK_THAT(config("m=256,n=512,k=512,dtype=u8 --isa neon+sme"),
             Says("unit=sme") && !Says("sme2"));
  CHECK_THAT(config("m=256,n=512,k=512 --isa neon"), !Says("unit"));
  auto narrow = nlohmann::json::parse(ReadFile("phone.json"));
  narrow["sme_vector_bytes"] = 16;
  WriteFile("phone.json", narrow.dump());
  CHECK_THAT(config("m=256,n=512,k=512 --threads 4"), Says("unit=neon"));
  narrow["sme_vector_bytes"] = 48;
  WriteFile("phone.json", narrow.dump());
  CHECK_THAT(Tiletune("devices" + phone).err, Says("sme_vector_bytes of 48"));
}

TEST_CASE("a kernel for a matrix unit keeps the calling convention") {
  const Sandbox sandbox;
  TiletuneJson("export dense:m=40,n=40,k=8 --name layer -o layer --config unit=sme" +
               SnapshotOf("aarch64", "sme", "phone", "CPU implementer : 0x41\nCPU part : 0xd8b"));
  BuildApplication("streaming.c", {"aarch64-linux-gnu-gcc", "-static"}, {"layer/liblayer.a"});
  CHECK(Succeed({"qemu-aarch64", "-cpu", "max", "application"}) == "right\n");
  CHECK(Succeed({"qemu-aarch64", "-cpu", "cortex-a76", "application"}) == "unsupported\n");
}

}  // namespace
}  // namespace tiletune
