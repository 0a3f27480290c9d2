#include "tuner/fleet/adb.h"

#include <fcntl.h>

#include <cstdlib>
#include <map>

#include "common/text.h"
#include "common/tool.h"
#include "proto/wire.h"
#include "tuner/fleet/device.h"
#include "tuner/fleet/install.h"

namespace tiletune {
namespace {

// The one folder in which adb's shell may both write and run programs.
constexpr const char* kHome = "/data/local/tmp/tiletune";
constexpr double kAnswerSeconds = 15;
constexpr double kPushSeconds = 300;

std::string Variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string FindAdb() {
  std::vector<std::string> sdks;
  for (const char* name : {"ANDROID_HOME", "ANDROID_SDK_ROOT"}) {
    if (!Variable(name).empty()) sdks.push_back(Variable(name) + "/platform-tools");
  }
  if (const std::optional<std::string> adb = FindProgram("adb", sdks)) return *adb;
  throw JobError("adb is not on the PATH; install it (apt install adb), or set ANDROID_HOME");
}

// Each one's state, by serial.
std::map<std::string, std::string> ListPhones(const std::string& adb) {
  const Tool::Ending listed = Tool({adb, "devices"}).Finish(kAnswerSeconds);
  if (!listed.succeeded)
    throw AgentLost("adb devices failed ({}); try adb kill-server", listed.complaint);
  std::map<std::string, std::string> phones;
  for (const std::string& line : Split(listed.output, '\n')) {
    const size_t tab = line.find('\t');
    if (tab != std::string::npos) phones[line.substr(0, tab)] = Trim(line.substr(tab + 1));
  }
  return phones;
}

std::string Choices(const std::map<std::string, std::string>& phones) {
  std::vector<std::string> choices;
  for (const auto& [serial, state] : phones)
    choices.push_back("--agent " + ShellQuote("adb://" + serial) +
                      (state == "device" ? "" : " (not ready)"));
  return Join(choices, " or ");
}

std::string OnlySerial(const std::string& adb) {
  const std::map<std::string, std::string> phones = ListPhones(adb);
  if (phones.size() == 1) return phones.begin()->first;
  if (phones.empty()) {
    throw JobError(
        "adb sees no device; plug one in, and turn on USB debugging in its developer options");
  }
  throw InputError("adb sees {} devices; name one or more, with {}", phones.size(),
                   Choices(phones));
}

void CheckReady(const std::string& adb, const std::string& serial) {
  const std::map<std::string, std::string> phones = ListPhones(adb);
  if (!phones.contains(serial)) {
    // adb also knows a device by names that it does not list, such as usb:1-2 or a bare address.
    if (Trim(Tool({adb, "-s", serial, "get-state"}).Finish(kAnswerSeconds).output) == "device")
      return;
    throw AgentLost("adb sees no device '{}'; plug it in{}", serial,
                    phones.empty() ? ", with USB debugging on" : ", or use " + Choices(phones));
  }
  const std::string& state = phones.at(serial);
  if (state == "device") return;
  const char* fix = "start Android on it";
  if (state == "offline") fix = "plug it in again, or run adb reconnect";
  if (state.find("authoriz") != std::string::npos)
    fix = "unlock it, and accept the prompt to allow USB debugging";
  if (state.starts_with("no permissions"))
    fix =
        "install android-sdk-platform-tools-common for its udev rules, and join the plugdev group";
  throw AgentLost("adb lists '{}' as {}; {}", serial,
                  Trim(state.substr(0, state.find_first_of("(;"))), fix);
}

class Phone final : public RemoteShell {
 public:
  Phone(std::string adb, const std::string& serial)
      : adb_(std::move(adb)), serial_(serial), name_("adb://" + serial) {}

  const std::string& name() const override { return name_; }

  std::vector<std::string> Command(std::vector<std::string> words) const {
    words.insert(words.begin(), {adb_, "-s", serial_});
    return words;
  }

  // Returns its output.
  std::string Adb(const std::vector<std::string>& words, double seconds = kAnswerSeconds) const {
    const Tool::Ending ending = Tool(Command(words)).Finish(seconds);
    if (!ending.succeeded)
      throw AgentLost("adb {} failed for {} ({}); check its cable, or run adb reconnect", words[0],
                      name_, ending.complaint);
    return ending.output;
  }

  void Upload(const std::filesystem::path& file, const std::string& remote_path) override {
    Adb({"push", absolute(file), remote_path}, kPushSeconds);
  }

 private:
  std::string Converse(const std::string& line, const std::string& mark) override {
    const std::string output = Adb({"shell", line});
    if (output.find(mark) == std::string::npos) throw AgentLost("lost {}; check its cable", name_);
    return output.substr(0, output.find(mark));
  }

  std::string adb_;
  std::string serial_;
  std::string name_;
};

class AdbLink final : public Link {
 public:
  // The agent prints its credentials, so that they pass through no command line and no file.
  AdbLink(const Phone& phone, const std::string& start)
      : phone_(phone), agent_(phone.Command({"shell", start + " --on-loopback"})) {
    const bool is_ready = agent_.ReadUpTo(kReadyMark, kAnswerSeconds).has_value();
    const auto line = is_ready ? agent_.ReadUpTo("", kAnswerSeconds) : std::nullopt;
    const std::optional<Endpoint> pairing = ParsePairing(line.value_or(""));
    if (!pairing) {
      throw AgentLost("the agent did not start on {}: {}", phone.name(),
                      is_ready ? "its pairing was cut short" : agent_.Finish(1).complaint);
    }
    const std::string remote_port = pairing->address.substr(pairing->address.rfind(':') + 1);
    port_ = Trim(phone.Adb({"forward", "tcp:0", "tcp:" + remote_port}));
    if (!ParseInteger(port_))
      throw JobError("this adb cannot choose a port to forward; upgrade it");
    endpoint = *pairing;
    endpoint.address = "127.0.0.1:" + port_;
  }

  // This may be on the way out from Ctrl-C, which must not cut it short.
  ~AdbLink() override {
    try {
      const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
      ChildProcess(phone_.Command({"forward", "--remove", "tcp:" + port_}),
                   ChildProcess::Foreign{nowhere.get()})
          .Finish(5);
    } catch (const JobError&) {
      return;  // adb drops the port when the phone is unplugged.
    }
  }

 private:
  Phone phone_;
  Tool agent_;
  std::string port_;
};

std::unique_ptr<Link> Open(const std::string& adb, const std::string& serial,
                           const RouteOptions& options) {
  CheckReady(adb, serial);
  Phone phone(adb, serial);
  // Its apps' architecture, which may be narrower than its kernel's.
  const AgentBuild build =
      FindAgentBuild(phone.Run("getprop ro.product.cpu.abi"), true, phone, options.tools);
  const std::string label = Slug(phone.Run("getprop ro.product.model"));
  auto link = std::make_unique<AdbLink>(
      phone, InstallAgent(phone, build, kHome, options.notify) + " --label " + ShellQuote(label));
  link->is_to_android = true;
  if (!build.has_gpu_worker) {
    link->no_gpu_reason = build.arch == "aarch64"
                              ? "Vulkan on a phone needs a worker from the NDK; run: "
                                "deploy/build-agent android-arm64 --ndk DIR"
                              : "Vulkan on Android is only for 64-bit ARM";
  }
  return link;
}

}  // namespace

Route AdbRoute(std::string serial, const RouteOptions& options) {
  const std::string adb = FindAdb();
  if (serial.ends_with('/')) serial.pop_back();
  if (serial.empty()) serial = Variable("ANDROID_SERIAL");
  if (serial.empty()) serial = OnlySerial(adb);
  return {"adb://" + serial, "the agent on adb://" + serial,
          [=] { return Open(adb, serial, options); }};
}

}  // namespace tiletune
