// No command loses a user's file.

#include <filesystem>

#include "tests/support/lavapipe.h"
#include "tests/support/model_commands.h"
#include "tests/support/tensors.h"

namespace tiletune {
namespace {

namespace fs = std::filesystem;

const std::string kLayer = "dense:m=2,n=3,k=4";

class Folder {
 public:
  Folder() {
    WriteModel("(float[4] x) => (float[4] y, float[4] z) { y = Neg(x)  z = Abs(x) }");
    TiletuneJson("model compile model.onnx -o model.ttpkg");
    WriteFile("x.npy", FormatNpy(Floats({1, -2, 3, -4})));
  }

  // The command is refused, and every file stays as it was.
  void CheckKept(const std::string& line, const std::string& reason) const {
    const auto before = Contents();
    CheckRefused(line, reason);
    INFO(line);
    CHECK((Contents() == before));
  }

  std::map<std::string, std::string> Contents() const {
    std::map<std::string, std::string> contents;
    for (const std::string& file : sandbox_.Files()) {
      if (fs::is_regular_file(file)) contents[file] = ReadFile(file);
    }
    return contents;
  }

 private:
  const Sandbox sandbox_;
};

TEST_CASE("no command writes over a file that it reads, by any name", "[slow]") {
  const Folder folder;
  WriteFile("shapes.csv", "m,n,k,op\n2,3,4,dense\n");
  TiletuneJson("tune shapes.csv --trials 1");
  TiletuneJson("devices --save-snapshot device.json");
  WriteFile("names.json", "{}");
  for (const auto& [command, file] : std::vector<std::pair<std::string, std::string>>{
           {"model convert model.onnx -o ", "model.onnx"},
           {"model edit model.onnx --erase z -o ", "model.onnx"},
           {"model compile model.onnx -o ", "model.onnx"},
           {"model compile model.onnx --snapshot device.json -o ", "device.json"},
           {"model compile model.onnx -o ", "tiletune.db"},
           {"model run model.ttpkg --output y=", "model.ttpkg"},
           {"model run model.ttpkg --check model.onnx --output y=", "model.onnx"},
           {"model perf model.ttpkg --input x=x.npy -o ", "x.npy"},
           {"model describe model.ttpkg -o ", "model.ttpkg"},
           {"model describe model.ttpkg --from names.json -o ", "names.json"},
           {"report shapes.csv -o ", "shapes.csv"},
           {"db export -o ", "tiletune.db"},
           {"devices --snapshot device.json --save-snapshot ", "device.json"}}) {
    fs::create_symlink(file, "soft");
    fs::create_hard_link(file, "hard");
    for (const std::string& name : Words{file, "./" + file, fs::absolute(file), "soft", "hard"})
      folder.CheckKept(command + name, "would overwrite it");
    fs::remove("soft");
    fs::remove("hard");
  }
}

TEST_CASE("no command writes over a model's external data") {
  const Folder folder;
  WriteModel("(float[2,64] x, float[64,64] w) => (float[] y) { y = MatMul(x, w) }", "big.onnx");
  Succeed({TEST_PYTHON, "-c",
           "import onnx; onnx.save(onnx.load('big.onnx'), 'big.onnx', save_as_external_data=True, "
           "location='weights')"});
  TiletuneJson("tune big.onnx --trials 1");
  TiletuneJson("model compile big.onnx -o big.ttpkg");
  for (const std::string command : {"model compile big.onnx -o ", "model convert big.onnx -o ",
                                    "model edit big.onnx --rename x in -o ", "report big.onnx -o ",
                                    "model run big.ttpkg --check big.onnx --output "})
    folder.CheckKept(command + "weights", "external data");
  WriteModel("(float[2] x) => (float[] y) { y = Neg(x) }", "other.onnx");
  folder.CheckKept("model convert other.onnx -o weights", "not a model");
}

TEST_CASE("the weights that go beside a large model replace no other's", "[slow]") {
  const Folder folder;
  Succeed({TEST_PYTHON, "-c", R"(
import onnx, onnx.parser
model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
  g (int64[1] i) => (float[1,1000] y) { y = Gather(w, i) }""")
w = model.graph.initializer.add(name="w", data_type=1, dims=[500_000, 1000], data_location=1)
w.external_data.add(key="location", value="out.onnx.data")
onnx.save(model, "big.onnx")
open("out.onnx.data", "wb").truncate(2_000_000_000))"});
  WriteFile("other.onnx.data", "mine");
  CheckRefused("model convert big.onnx -o out.onnx", "'out.onnx.data' is the external data");
  CheckRefused("model convert big.onnx -o other.onnx", "not an earlier output");
  CHECK(ReadFile("other.onnx.data") == "mine");
}

TEST_CASE("the standard output is written to, even where it is a file") {
  const Folder folder;
  WriteFile("notes.txt", "mine\n");
  Succeed({"sh", "-c", "\"$0\" model describe model.ttpkg -o /dev/stdout >>notes.txt",
           BuiltProgram("tiletune")});
  CHECK(ReadFile("notes.txt").starts_with("mine\n{"));
}

TEST_CASE("two outputs never share a file, and a place that cannot be written is refused first") {
  const Folder folder;
  fs::create_symlink("out.npy", "link.npy");
  for (const std::string other : {"out.npy", "./out.npy", "link.npy"})
    folder.CheckKept("model run model.ttpkg --output y=out.npy --output z=" + other, "two outputs");
  folder.CheckKept("model run model.ttpkg --output y=out.npy --output z=none/z.npy",
                   "cannot write");
}

TEST_CASE("a run may replace its array, and a package may be linked in place") {
  const Folder folder;
  TiletuneJson("model link model.ttpkg -o model.ttpkg");
  TiletuneJson("model run model.ttpkg --time 1ms --input x.npy --output y=x.npy");
  CHECK(ValuesOf(ParseNpy(ReadFile("x.npy"), Element::kF32, "")) == Numbers{-1, 2, -3, 4});
}

TEST_CASE("among the names that it chooses, a command replaces only files that it made") {
  const Folder folder;
  const Lavapipe lavapipe;
  TiletuneJson("tune " + kLayer + " --trials 1");
  const std::string export_app = "export " + kLayer + " --name app -o .";
  for (const auto& [command, file] :
       std::vector<std::pair<std::string, std::string>>{{export_app, "app.h"},
                                                        {export_app, "app.json"},
                                                        {export_app, "libapp.a"},
                                                        {export_app, "libapp.so"},
                                                        {export_app, "tiletune_pool.c"},
                                                        {"report", "report.html"}}) {
    WriteFile(file, "{\"mine\": true}\n");
    folder.CheckKept(command, file + "', which is not an earlier output");
    fs::remove(file);
  }
  const std::string export_shader = "export " + kLayer + " --device vulkan -o . --name ";
  folder.CheckKept(export_shader + "model", "model.ttpkg', which is not an earlier output");
  for (const std::string& command : Words{export_app, export_shader + "shader", "report"}) {
    TiletuneJson(command);
    TiletuneJson(command);
  }
}

TEST_CASE("a write that fails leaves the old files whole") {
  const Folder folder;
  TiletuneJson("export " + kLayer + " --name app -o .");
  const auto before = folder.Contents();
  for (const char* line :
       {"export dense:m=9,n=9,k=9 --name app -o .", "model link model.ttpkg -o model.ttpkg"}) {
    Words command = TiletuneCommand(line);
    command.insert(command.begin(), {"env", "--ignore-signal=XFSZ", "prlimit", "--fsize=512"});
    CHECK(Process(command).Wait().status != 0);
    CHECK((folder.Contents() == before));
  }
}

TEST_CASE("an agent takes no state folder that is in use, or that holds another's files") {
  const Sandbox sandbox;
  const ListeningAgent first("state");
  CreateFolder("mine");
  const auto check_kept = [](const fs::path& file, const std::string& reason) {
    const std::string before = ReadFile(file);
    const Finished second = Process({BuiltProgram("tiletune-agent"), "--listen", "127.0.0.1:0",
                                     "--state", file.parent_path()})
                                .Wait();
    CHECK(second.status == 2);
    CHECK_THAT(second.err, Says(reason));
    CHECK(ReadFile(file) == before);
  };
  check_kept("state/agent.json", "another agent is using");
  for (const char* file : {"mine/key.pem", "mine/agent.json"}) {
    WriteFile(file, "mine");
    check_kept(file, "move it away");
  }
}

}  // namespace
}  // namespace tiletune
