// A Cortex-A53 miscomputes after two sequences of instructions, which no code for it may have.

#include <cstring>

#include "common/files.h"
#include "kernels/llvm/link.h"
#include "tests/support/catch.h"
#include "tests/support/rig.h"
#include "tests/support/shell.h"

namespace tiletune {
namespace {

std::vector<uint32_t> InstructionsOf(std::string_view code) {
  std::vector<uint32_t> words(code.size() / 4);
  std::memcpy(words.data(), code.data(), 4 * words.size());
  return words;
}

bool IsLoadOrStore(uint32_t word) { return (word & 0x0a000000) == 0x08000000; }

// MADD, MSUB and their long forms, unless they add to the zero register, as MUL does.
bool IsWideMultiplyAdd(uint32_t word) {
  return (word & 0xff400000) == 0x9b000000 && (word >> 10 & 31) != 31;
}

TEST_CASE("erratum 835769: no 64-bit multiply-add comes straight after a load or a store") {
  int multiplies = 0;
  int hazards = 0;
  for (const std::string operation : {"dense:", "packed_dense:"}) {
    for (const char* shape :
         {"m=97,n=131,k=257,batch=3", "m=128,n=768,k=768,epilogue=bias+residual",
          "m=49,n=1280,k=320,dtype=u8"}) {
      const Problem problem{ParseOne(operation + shape), {.isa = FindIsa("neon"), .threads = 4}};
      const Program program = ValueOrThrow(BuildProgram(problem, {}));
      for (const fb::KernelT& kernel : program.kernels) {
        const std::vector<uint32_t> words = InstructionsOf(BytesOf(kernel.image));
        for (size_t i = 1; i < words.size(); ++i) {
          multiplies += IsWideMultiplyAdd(words[i]) ? 1 : 0;
          hazards += IsWideMultiplyAdd(words[i]) && IsLoadOrStore(words[i - 1]) ? 1 : 0;
        }
      }
    }
  }
  CHECK(multiplies > 0);
  CHECK(hazards == 0);
}

TEST_CASE("erratum 843419: a load through an ADRP at the end of a page is moved away") {
  const Sandbox sandbox;
  WriteFile("hazard.s", R"(
    .text
    .fill 1023, 4, 0xd503201f
    adrp x0, constant
    ldr x1, [x1]
    ldr x0, [x0, :lo12:constant]
    ret
    .section .rodata
    .balign 8
    constant: .quad 1
  )");
  Succeed({"aarch64-linux-gnu-as", "hazard.s", "-o", "hazard.o"});
  const std::vector<uint32_t> words = InstructionsOf(LinkImage(ReadFile("hazard.o")));
  CHECK(IsLoadOrStore(words.at(1024)));
  CHECK_FALSE(IsLoadOrStore(words.at(1025)));
}

}  // namespace
}  // namespace tiletune
