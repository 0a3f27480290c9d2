#include <unistd.h>

#include "common/files.h"
#include "common/npy.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"

namespace tiletune {
namespace {

TEST_CASE("bad input gets one line with the fix, exit status 2, and leaves no file", "[slow]") {
  const Sandbox sandbox;
  WriteFile("w.npy", FormatNpy(Tensor::Zeros(Element::kF32, {4, 2})));
  WriteFile("bad.csv", "name,m,n,k\na,1,2,3\nb,1,\"2,048\",3\n");
  WriteFile("twins.csv", "name,m,n,k\na-b,1,2,3\na.b,4,5,6\n");
  WriteFile("x.ttpkg", "....TTPK");
  const Words files = sandbox.Files();
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "use one of devices"},
      {"tuen", "'tuen' is not a command"},
      {"compile x.onnx", "use tiletune model compile"},
      {"tune", "tiletune tune --help"},
      {"tune dense:m=1,n=1,k=1 --trials", "--trials must be followed by N"},
      {"tune dense:m=1, n=1, k=1", "in quotes"},
      {"tune missing.pt", "check the path"},
      {"tune w.npy", "as an .onnx file"},
      {"run x.ttpkg", "use model run"},
      {"model stats x.ttpkg", "is a package"},
      {"devices --agent bad.csv --save-snapshot bad.csv", "would overwrite"},
      {"tune sparse:m=1,n=1,k=1", "use dense, packed_dense, conv, depthwise,"},
      {"tune dense:m=1,n=1,k=1 dense:m=0,n=1,k=1", "from 1 to"},
      {"tune dense:m=1,n=1,k=1 dense:m=900000,n=900000,k=9", "memory"},
      {"tune dense:m=512,n=512,k=8 --pin tile_m=64 --pin tile_n=512", "constraint 'registers'"},
      {"tune dense:m=1,n=1,k=1 --pin tile_q=4", "use tile_m, tile_n"},
      {"tune dense:m=1,n=1,k=1 --pin pack=maybe", "use yes or no"},
      {"tune dense:m=1,n=1,k=1 --split tile_m:outputs=9", "outputs=3 or fewer"},
      {"tune dense:m=1,n=1,k=1 --split pack:max=2", "--pin"},
      {"tune dense:m=1,n=1,k=1 --trials 0", "from 1 to"},
      {"tune dense:m=1,n=1,k=1 --time soon", "30s"},
      {"tune dense:m=1,n=1,k=1 --strategy luck", "descent, grid"},
      {"tune dense:m=1,n=1,k=1 --threads 1000", "or fewer"},
      {"tune dense:m=1,n=1,k=1 --device cpu:1", "cpu:big (cores"},
      {"tune dense:m=1,n=1,k=1 --db no/such/folder.db", "check its folder"},
      {"tune dense:m=1,n=1,k=1 --db w.npy", "not a tiletune log"},
      {"tune dense:m=1,n=1,k=1 --agent missing.json", "agent.json"},
      {"tune dense:m=1,n=1,k=1 --agent bad.csv", "not a pairing file"},
      {"tune bad.csv", "row 3, column 3 (n): '2,048' could"},
      {"tune --remeasure", "there is no log"},
      {"tune --remeasure --trials 3", "does not search"},
      {"best --max-regression 5%", "add --baseline"},
      {"best --baseline missing.db", "there is no log"},
      {"best --baseline a.db --max-regression much", "5%"},
      {"best --nearest", "name those"},
      {"best --csv --json", "keep one"},
      {"report", "there is no log"},
      {"db", "db check, db merge"},
      {"db check", "there is no log"},
      {"db prune", "there is no log"},
      {"db merge missing.db", "there is no log"},
      {"db merge bad.csv", "use db import"},
      {"db import missing.jsonl", "check the path"},
      {"tune missing.csv", "check the path"},
      {"run dense:m=1/2,n=1,k=1", "one workload"},
      {"run dense:m=1,n=2,k=4 --input weight=w.npy", "use layout=kn"},
      {"run dense:m=1,n=2,k=4 --input data=w.npy", "must be (1, 4)"},
      {"run dense:m=1,n=2,k=4 --input bias=w.npy", "data or weight"},
      {"run dense:m=1,n=2,k=4 --input data=bad.csv", "numpy.save"},
      {"run dense:m=1,n=1,k=1 --config tile_m=1x2x3", "at most 2 numbers"},
      {"show dense:m=1,n=1,k=1 --config group=3", "constraint 'group'"},
      {"show dense:m=1,n=1,k=1 --snapshot bad.csv", "--save-snapshot"},
      {"export dense:m=1,n=1,k=1 --name 2fast -o out", "cannot name a C function"},
      {"export dense:m=1,n=1,k=1 --name sqrt -o out", "from the C library"},
      {"space dense:m=9,n=9,k=9 --pin tile_m=3 --split tile_m:max=2", "keep one"},
      {"export dense:m=1,n=1,k=1 --name int -o out", "reserved word"},
      {"export twins.csv --name net -o out --config tile_m=1", "net_a_b"},
  };
  for (const auto& [command, advice] : cases) {
    INFO(command);
    const Finished finished = Tiletune(command);
    CHECK(finished.status == 2);
    CHECK(finished.out.empty());
    CHECK_THAT(finished.err, Says(advice));
    CHECK(std::ranges::count(finished.err, '\n') == 1);
    CHECK(sandbox.Files() == files);
  }
}

TEST_CASE("a log in a folder that cannot be written is refused for that reason") {
  const Sandbox sandbox;
  std::filesystem::create_directory("locked");
  std::filesystem::permissions(
      "locked", std::filesystem::perms::owner_exec | std::filesystem::perms::owner_read);
  Words command = TiletuneCommand("tune dense:m=1,n=1,k=1 --db locked/new.db");
  if (geteuid() == 0)
    command.insert(command.begin(),
                   {"setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"});
  CHECK_THAT(Process(command).Wait().err, Says("(Permission denied)"));
}

TEST_CASE("help before a command is --help after it") {
  const Finished help = Tiletune("help model compile");
  CHECK(help.status == 0);
  CHECK(help.out == Tiletune("model compile --help").out);
  CHECK_THAT(Tiletune("help").out, Says("Example: tiletune tune"));
}

}  // namespace
}  // namespace tiletune
