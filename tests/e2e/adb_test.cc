// The adb route, against a stand-in whose phones are emulated.

#include <csignal>

#include "common/files.h"
#include "common/text.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"

namespace tiletune {
namespace {

namespace fs = std::filesystem;

const std::string kPixel = "8AB\tdevice\tarm64-v8a\tPixel 8\tcortex-a76\n";
const std::string kTune = "tune packed_dense:m=1,n=30,k=40 --device cpu:big";

struct Phones {
  explicit Phones(const std::string& list) {
    CreateFolder("phones");
    fs::create_symlink(TEST_SOURCES "/support/adb.py", "phones/adb");
    WriteFile("phones/devices", list);
  }

  static int64_t Pushes() {
    return std::ranges::count_if(
        Split(ReadFile("phones/commands"), '\n'),
        [](const std::string& line) { return line.find(" push ") != std::string::npos; });
  }

  bool HasAForward() const {
    return std::ranges::any_of(sandbox.Files(), [](const std::string& file) {
      return file.starts_with("phones/forward");
    });
  }

  const Sandbox sandbox;
  const Variable home{"PHONES", fs::absolute("phones")};
  const Variable path{"PATH", fs::absolute("phones").string() + ":/usr/bin:/bin"};
  const Variable serial{"ANDROID_SERIAL", ""};
};

TEST_CASE("adb:// pushes the agent once, tunes, and leaves no process, port or secret", "[slow]") {
  const Phones phones(kPixel);
  const Finished tuned = Tiletune(kTune + " --agent adb:// --trials 3 --json");
  CHECK_THAT(tuned.err, Says("copying the agent for aarch64 to adb://8AB"));
  const auto row = tuned.Json()["results"][0];
  CHECK(row["device"] == "pixel-8/cpu");
  CHECK(row["unit"] == "adb://8AB");
  CHECK(row["failures"].empty());
  const int64_t pushes = Phones::Pushes();
  TiletuneJson("report");
  for (const std::string& shared : {Tiletune("db export").out, ReadFile("report.html")})
    CHECK_THAT(shared, !Says("adb://8AB"));
  CHECK_THAT(Tiletune("db export").out, Says(R"("unit":"adb-)"));

  CHECK(TiletuneJson(kTune + " --agent adb://8AB --trials 5")["results"][0]["new_trials"] == 2);
  CHECK(Phones::Pushes() == pushes);
  CHECK_FALSE(phones.HasAForward());
  WaitUntil([&] { return phones.sandbox.Processes().empty(); });
  for (const std::string& file : phones.sandbox.Files()) {
    if (file.ends_with(".elf") || fs::is_directory(file)) continue;
    CAPTURE(file);
    CHECK_THAT(ReadFile(file) + tuned.err, !Says("token") && !Says("-----BEGIN"));
  }
}

TEST_CASE("the doctor runs each instruction set of a phone, and its report names no serial",
          "[slow]") {
  const Phones phones("8AB0SERIAL\tdevice\tarm64-v8a\tPixel 8\tcortex-a76\n");
  const nlohmann::json report = TiletuneJson("doctor --agent adb://");
  std::vector<std::string> isas;
  for (const auto& row : report["checks"]) {
    if (row["check"] == "isa" && row["verdict"] == "ok") isas.push_back(row["detail"]);
  }
  CHECK(isas == std::vector<std::string>{"neon", "neon+fp16", "neon+dotprod"});
  CHECK_THAT(report["checks"].back()["detail"], Says("deploy/build-agent android-arm64"));
  CHECK_THAT(ReadFile("tiletune-doctor.json"),
             Says("aarch64") && !Says("SERIAL") && !Says("BEGIN"));

  WriteFile("phones/devices", "8AB0SERIAL\tunauthorized\t\t\t\nOTHERSERIAL\toffline\t\t\t\n");
  for (const char* serial : {"8AB0SERIAL", "ABSENTSERIAL"}) {
    const Finished refused = Tiletune(fmt::format("doctor --agent adb://{}", serial));
    CHECK(refused.status == 1);
    CHECK_THAT(refused.out, Says("route") && Says("failed") && Says(serial));
    CHECK_THAT(ReadFile("tiletune-doctor.json"), Says("adb ") && !Says("SERIAL"));
  }
}

TEST_CASE("a phone's agent ends with its tuner, however that ends", "[slow]") {
  const Phones phones(kPixel);
  const int signal = GENERATE(SIGINT, SIGTERM, SIGKILL);
  Process tuner(TiletuneCommand(kTune + " --agent adb:// --trials 100000"));
  WaitUntil([] { return LoggedTrials() > 0; });
  tuner.Signal(signal);
  CHECK(tuner.Wait().status == (signal == SIGKILL ? 137 : 130));
  WaitUntil([&] { return phones.sandbox.Processes().empty(); });
  if (signal != SIGKILL) CHECK_FALSE(phones.HasAForward());
}

TEST_CASE("two tuners on one phone take turns, and a phone that is plugged in again is taken back",
          "[slow]") {
  const Phones phones(kPixel);
  Process first(TiletuneCommand("tune dense:m=64,n=64,k=64 --agent adb:// --trials 100000"));
  WaitUntil([] { return LoggedTrials() > 0; });

  WriteFile("phones/devices", "");
  for (const pid_t pid : phones.sandbox.Processes()) {
    if (TryReadFile(fmt::format("/proc/{}/comm", pid)).value_or("").starts_with("qemu"))
      kill(pid, SIGKILL);
  }
  first.WaitUntilItSays("adb sees no device '8AB'");
  WriteFile("phones/devices", kPixel);
  WaitUntil([before = LoggedTrials()] { return LoggedTrials() > before; });
  CHECK(Sql("SELECT DISTINCT outcome AS x FROM trials") == Words{"ok"});

  Process second(TiletuneCommand("run dense:m=9,n=9,k=9 --agent adb://"));
  second.WaitUntilItSays("waiting for our turn");
  first.Signal(SIGINT);
  CHECK(second.Wait().status == 0);
}

TEST_CASE(
    "a serial or a model name is never taken for a command, and a 32-bit phone gets its own "
    "agent") {
  const std::string text = "a b';touch x;$(touch y)`touch z`\"";
  const Phones phones(kPixel + text + "\tdevice\tarmeabi-v7a\t" + text + "\tcortex-a9\n");
  const auto device = TiletuneJson("devices", {"--agent", "adb://" + text})["devices"][0];
  CHECK(device["arch"] == "armv7");
  CHECK(device["id"] == "a-b-touch-x-touch-y-touch-z/cpu");
  for (const char* file : {"x", "y", "z"}) CHECK_FALSE(fs::exists(file));
}

TEST_CASE("a phone may go by any name that adb knows it by") {
  const Phones phones("tablet:5555\tdevice\tarm64-v8a\tTab\tcortex-a53\n");
  CHECK(TiletuneJson("devices --agent adb://tablet")["devices"][0]["id"] == "tab/cpu");
}

TEST_CASE("each way in which a phone can be out of reach has a message with the fix") {
  const auto [list, agent, fix] = GENERATE(table<std::string, std::string, std::string>({
      {"", "adb://", "turn on USB debugging"},
      {kPixel + "9CD\tdevice\t\t\t\n", "adb://", "--agent adb://8AB or --agent adb://9CD"},
      {kPixel, "adb://9CD", "or use --agent adb://8AB"},
      {"8AB\tunauthorized\t\t\t\n", "adb://", "accept the prompt"},
      {"8AB\toffline\t\t\t\n", "adb://", "adb reconnect"},
      {"8AB\tno permissions (missing udev rules?); see [a page]\t\t\t\n", "adb://", "plugdev"},
      {"8AB\tdevice\triscv64\tX\t\n", "adb://", "is 'riscv64'; agents run on"},
  }));
  const Phones phones(list);
  const Finished refused = Tiletune(kTune, {"--agent", agent});
  CHECK(refused.status != 0);
  CHECK_THAT(refused.err, Says(fix));
  CHECK_FALSE(fs::exists("tiletune.db"));
}

TEST_CASE("a missing adb, agent or Vulkan worker has a message with the command that mends it",
          "[slow]") {
  const Phones phones(kPixel);
  CreateFolder("agents");
  const Variable agents("TILETUNE_AGENTS", fs::absolute("agents"));
  CHECK_THAT(Tiletune("devices --agent adb://").err, Says("run: deploy/build-agent aarch64"));

  fs::create_symlink(BuiltProgram("../agents/aarch64"), "agents/aarch64");
  const std::string on_gpu = "run dense:m=9,n=9,k=9 --agent adb:// --device vulkan";
  CHECK_THAT(Tiletune(on_gpu).err, Says("run: deploy/build-agent android-arm64 --ndk DIR"));

  // Linux's dynamic worker stands in for the NDK's.
  fs::create_symlink("aarch64", "agents/android-arm64");
  const Variable libraries("QEMU_LD_PREFIX", "/usr/aarch64-linux-gnu");
  CHECK_THAT(Tiletune(on_gpu).err, Says("there is no libvulkan.so.1"));

  const Variable no_programs("PATH", "/nonexistent");
  const Variable no_sdk("ANDROID_HOME", "");
  const Variable no_old_sdk("ANDROID_SDK_ROOT", "");
  CHECK_THAT(Tiletune("devices --agent adb://").err, Says("apt install adb"));
}

}  // namespace
}  // namespace tiletune
