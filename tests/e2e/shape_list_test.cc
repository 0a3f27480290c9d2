#include "common/files.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"

namespace tiletune {
namespace {

TEST_CASE("a CSV file gives the same workloads however it was saved") {
  const Sandbox sandbox;
  WriteFile(
      "shapes.csv",
      GENERATE(
          "m,n,k,op\n1,2,3\n4,5,6,dense\n", "\"k\",\"n\",\"m\",op\r3,2,1,\r6,5,4,dense",
          "\xef\xbb\xbfLayers\r\n\r\nK; N; M; Op; "
          "Note\r\n3,0;2;1;;\"a;\"\"b\"\r\n6;5;4;DENSE\r\n;;\r\n",
          "name\tm\tn\tk\top\n# comment\na\t1.0\t2\t3\nb\t\"4\"\t5\t6\tdense\nTotal\t5\t7\t9"));
  const auto spaces = TiletuneJson("space shapes.csv")["spaces"];
  REQUIRE(spaces.size() == 2);
  CHECK(spaces[0]["workload"] == "packed_dense:m=1,n=2,k=3");
  CHECK(spaces[1]["workload"] == "dense:m=4,n=5,k=6");
}

TEST_CASE("space lists what was read from a shape list") {
  const Sandbox sandbox;
  WriteFile("shapes.csv",
            "name,m,n,k,batch,dtype,epilogue,count\nffn up,128.0,64,32,2,F32,bias+gelu,12\n");
  const std::string workload = "packed_dense:m=128,n=64,k=32,batch=2,epilogue=bias+gelu";
  CHECK(TiletuneJson("space shapes.csv")["read"][0] ==
        nlohmann::json{{"name", "ffn up"}, {"workload", workload}, {"count", 12}});
  CHECK_THAT(Tiletune("space shapes.csv").out, Says("ffn up") && Says(workload));
}

TEST_CASE("an ambiguous cell is refused with its row and column, before any tuning") {
  const Sandbox sandbox;
  for (const char* cell :
       {"1.024", "1,024", "1.02E+03", "12.5", "", "-3", "0", "1 024", "N/A", "1/8/2032"}) {
    INFO(cell);
    WriteFile("shapes.csv", fmt::format("Layers\nm;n;k\n1;2;3\n\n4;{};6\n", cell));
    const Finished finished = Tiletune("tune shapes.csv");
    CHECK(finished.status == 2);
    CHECK_THAT(finished.err, Says("'shapes.csv', row 5, column 2 (n)"));
    CHECK(sandbox.Files() == Words{"shapes.csv"});
  }
}

TEST_CASE("a stray quote or a misspelt column does not pass in silence") {
  const Sandbox sandbox;
  WriteFile("shapes.csv", "m,n,k,name\n4,4,4,\"a\n5,5,5,b\n");
  CHECK_THAT(Tiletune("space shapes.csv").err, Says("row 2, column 4: a quote is never closed"));
  WriteFile("shapes.csv", "m,n,k,epilog\n4,4,4,relu\n");
  CHECK_THAT(Tiletune("space shapes.csv").err, Says("ignored: epilog"));
}

TEST_CASE("a name that would end a comment or a string stays text in generated C") {
  const Sandbox sandbox;
  WriteFile("shapes.csv", "name,m,n,k\n\"*/ #error \"\"a\n#error b\\\",1,2,3\n?\?/,4,5,6\n");
  const ListeningAgent agent("state", {"--label", "*/ #error \"c\\"});
  TiletuneJson("tune shapes.csv --trials 1 --agent " + agent.pairing_file);
  TiletuneJson("export shapes.csv --name net -o net --require-tuned");
  Succeed({"cc", "-std=c99", "-Wall", "-Werror", "-fsyntax-only", "net/net.h"});
  CHECK(nlohmann::json::parse(ReadFile("net/net.json"))["kernels"].size() == 2);
}

TEST_CASE("text that is not UTF-8 is refused, unless its column is never read") {
  const Sandbox sandbox;
  WriteFile("shapes.csv", "m,n,k,\xe7\xe0\xec\n1,2,3,\xf1\xeb\xee\xe9\n");
  CHECK(TiletuneJson("space shapes.csv")["spaces"].size() == 1);
  WriteFile("shapes.csv", "m,n,k,name\n1,2,3,\xf1\xeb\xee\xe9\n");
  const Finished finished = Tiletune("space shapes.csv");
  CHECK(finished.status == 2);
  CHECK_THAT(finished.err, Says("row 2, column 4 (name): this is not UTF-8 text"));
}

TEST_CASE("a list may hold weights in blocks, and panels") {
  const Sandbox sandbox;
  WriteFile("shapes.csv", "m,n,k,dtype,act,panel\n1,64,64,q4,i8,\n1,64,64,,,16\n");
  const auto read = TiletuneJson("space shapes.csv")["read"];
  CHECK_THAT(read[0]["workload"], Says("dtype=q4") && Says("act=i8"));
  CHECK_THAT(read[1]["workload"], Says("panel=16"));
}

}  // namespace
}  // namespace tiletune
