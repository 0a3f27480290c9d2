#include "common/npy.h"

#include <algorithm>

#include "tests/support/catch.h"
#include "tests/support/errors.h"
#include "tests/support/tensors.h"

namespace tiletune {
namespace {

std::string File(const std::string& header, std::string_view data, char version = 1) {
  std::string file = std::string("\x93NUMPY") + version + '\0' + static_cast<char>(header.size());
  return file.append(version == 1 ? 1 : 3, '\0').append(header).append(data);
}

const std::vector<float> kValues = {1, 2, 3, 4, 5, 6};

TEST_CASE("a tensor of any type survives a trip through a .npy file") {
  const auto [element, descr] = GENERATE(table<Element, std::string>({{Element::kF32, "'<f4'"},
                                                                      {Element::kF16, "'<f2'"},
                                                                      {Element::kI32, "'<i4'"},
                                                                      {Element::kI8, "'|i1'"},
                                                                      {Element::kU8, "'|u1'"}}));
  const std::string file = FormatNpy(TensorOf(element, {1, 2, 3, 4, 5, 6}, {2, 3}));
  CHECK(file.size() == size_t{128} + size_t{6} * TraitsOf(element).bytes);
  CHECK_THAT(file, Says(descr));
  const Tensor tensor = ParseNpy(file, element, "x.npy");
  CHECK(tensor.shape == Shape{2, 3});
  CHECK(ValuesOf(tensor) == Numbers{1, 2, 3, 4, 5, 6});
}

TEST_CASE("narrow values are reordered and swapped by their own width") {
  const std::string file = File("{'descr': '>f2', 'fortran_order': True, 'shape': (2, 2), }",
                                {"\x3c\0\x42\0\x40\0\xc4\0", 8});
  CHECK(ValuesOf(ParseNpy(file, Element::kF16, "x.npy")) == Numbers{1, 2, 3, -4});
  CHECK_THAT(Complaint([&] { ParseNpy(file, Element::kI8, "x"); }),
             Says("quantise them, and save array.astype(numpy.int8)"));
}

TEST_CASE("Fortran order, big-endian floats and later versions give the same tensor") {
  const std::vector<float> by_column = {1, 4, 2, 5, 3, 6};
  std::string swapped(BytesOf(kValues));
  for (auto word = swapped.begin(); word != swapped.end(); word += 4) std::reverse(word, word + 4);
  for (const std::string& file :
       {File("{'descr': '<f4', 'fortran_order': True, 'shape': (2, 3), }", BytesOf(by_column)),
        File("{'descr': '>f4', 'fortran_order': False, 'shape': (2, 3), }", swapped),
        File(R"({"shape":(2L,3L),"descr":"<f4","fortran_order":False})", BytesOf(kValues), 2)}) {
    CHECK(ParseNpy(file, Element::kF32, "x.npy").bytes == BytesOf(kValues));
  }
}

TEST_CASE("a .npy file that cannot be used is refused with the reason") {
  const auto complaint = [](const std::string& file) {
    return Complaint([&] { ParseNpy(file, Element::kF32, "x"); });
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
