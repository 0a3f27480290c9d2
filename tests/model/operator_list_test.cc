#include "common/files.h"
#include "common/text.h"
#include "tests/support/catch.h"
#include "tests/support/rig.h"
#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

TEST_CASE("the manual's table of operators is the code's") {
  std::string table = "| Kind | Operators |\n|---|---|\n";
  for (const auto& [title, make] : OperatorFamilies()) {
    std::vector<std::string> names;
    for (const auto& [type, lowering] : make())
      names.push_back(Split(type, ':').back() + (type.starts_with("com.microsoft::") ? "†" : ""));
    table += fmt::format("| {} | {} |\n", title, Join(names, ", "));
  }
  std::string page = ReadFile(TEST_SOURCES "/../docs/reference/operators.md");
  const size_t start = page.find("| Kind | Operators |");
  REQUIRE(start != std::string::npos);
  CheckGolden("../docs/reference/operators.md",
              page.replace(start, page.find("\n\n", start) + 1 - start, table));
}

}  // namespace
}  // namespace tiletune::model
