#include "common/npy.h"

#include <algorithm>

#include "tests/support/catch.h"
#include "tests/support/errors.h"

namespace tiletune {
namespace {

std::string File(const std::string& header, std::string_view data, char version = 1) {
  std::string file = std::string("\x93NUMPY") + version + '\0' + static_cast<char>(header.size());
  return file.append(version == 1 ? 1 : 3, '\0').append(header).append(data);
}

const std::vector<float> kValues = {1, 2, 3, 4, 5, 6};

TEST_CASE("a tensor survives a trip through a .npy file") {
  const std::string file = FormatNpy({{2, 3}, kValues});
  CHECK(file.size() == 128 + 24);
  const Tensor tensor = ParseNpy(file, "x.npy");
  CHECK(tensor.shape == Shape{2, 3});
  CHECK(tensor.values == kValues);
}

TEST_CASE("Fortran order, big-endian floats and later versions give the same tensor") {
  const std::vector<float> by_column = {1, 4, 2, 5, 3, 6};
  std::string swapped(BytesOf(kValues));
  for (auto word = swapped.begin(); word != swapped.end(); word += 4) std::reverse(word, word + 4);
  for (const std::string& file :
       {File("{'descr': '<f4', 'fortran_order': True, 'shape': (2, 3), }", BytesOf(by_column)),
        File("{'descr': '>f4', 'fortran_order': False, 'shape': (2, 3), }", swapped),
        File(R"({"shape":(2L,3L),"descr":"<f4","fortran_order":False})", BytesOf(kValues), 2)}) {
    CHECK(ParseNpy(file, "x.npy").values == kValues);
  }
}

TEST_CASE("a .npy file that cannot be used is refused with the reason") {
  const auto complaint = [](const std::string& file) {
    return Complaint([&] { ParseNpy(file, "x"); });
  };
  CHECK_THAT(complaint("1,2,3\n4,5,6\n7,8,9"), Says("is not a .npy file"));
  CHECK_THAT(complaint(File("{'descr': '<f8', 'shape': (3,)}", BytesOf(kValues))), Says("float64"));
  CHECK_THAT(complaint(File("{'descr': '<f4', 'shape': (7,)}", BytesOf(kValues))),
             Says("cut short"));
  CHECK_THAT(complaint(File("{'descr': '<f4', 'shape': (4611686018427387904, 4)}", "")),
             Says("plain array"));
}

}  // namespace
}  // namespace tiletune
