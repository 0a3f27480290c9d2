// The systems that a library is linked for. Android's are read here, and not run.

#include <filesystem>
#include <regex>

#include "common/text.h"
#include "tests/support/application.h"
#include "tests/support/catch.h"

namespace tiletune {
namespace {

std::string ReadElf(const std::string& option, const std::string& file = "layer/liblayer.so") {
  return Succeed({"readelf", "--wide", option, file});
}

std::vector<std::string> Matches(const std::string& text, const std::string& pattern) {
  const std::regex regex(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), regex, 1), {}};
}

TEST_CASE("each system's library has its machine, pages, C library and float convention",
          "[slow]") {
  const Sandbox sandbox;
  const auto [abi, machine, page, floats] =
      GENERATE(table<std::string, std::string, int, std::string>({
          {"android-arm64", "AArch64", 0x4000, ""},
          {"android-armv7", "ARM", 0x4000, "soft-float ABI"},
          {"android-x86_64", "X86-64", 0x4000, ""},
          {"linux-aarch64", "AArch64", 0x10000, ""},
          {"linux-armhf", "ARM", 0x10000, "hard-float ABI"},
          {"linux-x86_64", "X86-64", 0x1000, ""},
      }));
  CAPTURE(abi);
  CHECK(TiletuneJson(kExportAnyM + " --abi " + abi)["abi"] == abi);
  CHECK_THAT(ReadElf("--file-header"), Says(machine + "\n") && Says(floats));

  const std::string segments = ReadElf("--segments");
  const auto alignments = Matches(segments, R"(LOAD .* 0x(\w+)\n)");
  CHECK(alignments.size() >= 2);
  for (const std::string& alignment : alignments) CHECK(ParseInteger(alignment, 16) == page);
  CHECK(Matches(segments, R"(GNU_STACK .* (RW.) )") == Words{"RW "});
  CHECK(Matches(segments, "(RWE)").empty());
  const std::string dynamic = ReadElf("--dynamic");
  CHECK(Matches(dynamic, R"(NEEDED.*\[(.*)\])") ==
        Words{abi.starts_with("android") ? "libc.so" : "libc.so.6"});
  CHECK_THAT(dynamic, !Says("TEXTREL"));

  // A linker takes an object without this note to need an executable stack.
  CHECK_THAT(ReadElf("--sections", "layer/liblayer.a"), Says(".note.GNU-stack"));
  CHECK(Matches(ReadElf("--arch-specific", "layer/liblayer.a"), "(VFP registers)").size() ==
        (abi == "linux-armhf" ? 2 : 0));
}

TEST_CASE("nothing in a library for Android touches x18") {
  const Sandbox sandbox;
  TiletuneJson(kExportAnyM + " --abi android-arm64 --threads 4" + ArmSnapshot("a", "0xd03") +
               ArmSnapshot("b", "0xd0b"));
  // The images are marked as data, which objdump lists as code only with no such marks.
  Succeed(
      {"aarch64-linux-gnu-objcopy", "-O", "binary", "-j", ".text", "layer/liblayer.so", "text"});
  const std::string code =
      Succeed({"aarch64-linux-gnu-objdump", "-D", "-b", "binary", "-m", "aarch64", "text"});
  CHECK_THAT(code, Says("fmla") && Says("x17") && Says("x19"));
  for (const char* use : {"\tx18", " x18", "[x18", "\tw18", " w18"})
    CHECK(code.find(use) == std::string::npos);
}

TEST_CASE("the shared libraries for ARM Linux link and run under qemu") {
  const Sandbox sandbox;
  const auto [abi, triple, qemu] = GENERATE(table<std::string, std::string, std::string>(
      {{"linux-aarch64", "aarch64-linux-gnu", "qemu-aarch64"},
       {"linux-armhf", "arm-linux-gnueabihf", "qemu-arm"}}));
  TiletuneJson(kExportAnyM + " --threads 2 --abi " + abi);
  BuildApplication("any_m.c", {triple + "-gcc"}, {"-Llayer", "-llayer", "-Wl,-rpath,layer"});
  CHECK_THAT(ReadElf("--dynamic", "application"), Says("liblayer.so"));
  CHECK(Succeed({qemu, "-L", "/usr/" + triple, "application"}) == "right\n");
}

TEST_CASE("the default system is the device's own, and the same command gives the same bytes") {
  const Sandbox sandbox;
  const std::string workload = "dense:m=2,n=3,k=4";
  CreateFolder("phone/system/bin");
  WriteFile("phone/system/bin/app_process", "");
  std::filesystem::create_symlink("/proc", "phone/proc");
  {
    const ListeningAgent phone("state", {"--root", "phone"});
    TiletuneJson("tune " + workload + " --trials 1 --agent " + phone.pairing_file);
  }
  const auto exported = TiletuneJson("export " + workload + " --name x -o x --require-tuned");
  CHECK(exported["abi"].get<std::string>().starts_with("android"));
  TiletuneJson("export " + workload + " --name x -o again");
  Succeed({"diff", "--recursive", "x", "again"});

  for (const auto& [soc, abi] : {std::pair{"Google Tensor G3", "android-arm64"},
                                 std::pair{"Rockchip RK3588", "linux-aarch64"}}) {
    const std::string option = SnapshotOf("aarch64", "");
    auto snapshot = nlohmann::json::parse(ReadFile("device.json"));
    snapshot["soc"] = soc;
    WriteFile("device.json", snapshot.dump());
    CHECK_THAT(Tiletune("export " + workload + " --name x -o x" + option).err,
               Says(std::string("assuming that the system is ") + abi));
  }
}

}  // namespace
}  // namespace tiletune
