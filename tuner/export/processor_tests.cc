#include "tuner/export/processor_tests.h"

#include <elf.h>
#include <fmt/format.h>

#include <map>

#include "common/error.h"
#include "common/features.h"
#include "tuner/fleet/arm_cores.h"

namespace tiletune {
namespace {

// Sizes and longs are given as pointers, which are as wide as they are.
constexpr std::string_view kImports = R"(
declare ptr @getauxval(ptr)
declare i32 @sched_getaffinity(i32, ptr, ptr)
declare i32 @snprintf(ptr, ptr, ptr, ...)
declare ptr @fopen(ptr, ptr)
declare i32 @fscanf(ptr, ptr, ...)
declare i32 @fclose(ptr)
)";

constexpr std::string_view kIsListed = R"(
define private i1 @id.suits(i32 %id, ptr %ids, i1 %listed) nounwind {
entry:
  br label %loop
loop:
  %place = phi ptr [%ids, %entry], [%next, %loop]
  %next = getelementptr i32, ptr %place, i32 1
  %candidate = load i32, ptr %place
  %found = icmp eq i32 %candidate, %id
  %is_end = icmp eq i32 %candidate, 0
  %stop = or i1 %found, %is_end
  br i1 %stop, label %done, label %loop
done:
  %suits = icmp eq i1 %found, %listed
  ret i1 %suits
}
)";

// The family and the model, each with its extension.
constexpr std::string_view kX86CoreTest = R"(
define private i1 @any.core(ptr %ids, i1 %listed) nounwind {
  %all = call {i32, i32, i32, i32} asm sideeffect "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 1, i32 0)
  %signature = extractvalue {i32, i32, i32, i32} %all, 0
  %at4 = lshr i32 %signature, 4
  %at8 = lshr i32 %signature, 8
  %at12 = lshr i32 %signature, 12
  %at20 = lshr i32 %signature, 20
  %base_family = and i32 %at8, 15
  %more_family = and i32 %at20, 255
  %family = add i32 %base_family, %more_family
  %low_model = and i32 %at4, 15
  %high_model = and i32 %at12, 240
  %model = or i32 %low_model, %high_model
  %high = shl i32 %family, 12
  %id = or i32 %high, %model
  %suits = call i1 @id.suits(i32 %id, ptr %ids, i1 %listed)
  ret i1 %suits
}
)";

// Only sysfs tells of the cores that a thread is not on. Where it tells of none, the kernel may
// still let a program read its own core's register, as HWCAP_CPUID says.
constexpr std::string_view kAarch64CoreTest = R"(
@midr.path = private constant [59 x i8] c"/sys/devices/system/cpu/cpu%d/regs/identification/midr_el1\00"
@midr.mode = private constant [3 x i8] c"re\00"
@midr.form = private constant [4 x i8] c"%lx\00"

; 0 if it cannot be read.
define private i64 @read.midr(i32 %core) nounwind {
  %path = alloca [80 x i8]
  %midr = alloca i64
  call i32 (ptr, ptr, ptr, ...) @snprintf(ptr %path, ptr inttoptr (i64 80 to ptr), ptr @midr.path, i32 %core)
  %file = call ptr @fopen(ptr %path, ptr @midr.mode)
  %absent = icmp eq ptr %file, null
  br i1 %absent, label %unknown, label %read
unknown:
  ret i64 0
read:
  store i64 0, ptr %midr
  call i32 (ptr, ptr, ...) @fscanf(ptr %file, ptr @midr.form, ptr %midr)
  call i32 @fclose(ptr %file)
  %value = load i64, ptr %midr
  ret i64 %value
}

define private i1 @midr.suits(i64 %midr, ptr %ids, i1 %listed) nounwind {
  %word = trunc i64 %midr to i32
  %at4 = lshr i32 %word, 4
  %at12 = lshr i32 %word, 12
  %part = and i32 %at4, u0xfff
  %implementer = and i32 %at12, u0xff000
  %id = or i32 %implementer, %part
  %suits = call i1 @id.suits(i32 %id, ptr %ids, i1 %listed)
  %is_known = icmp ne i32 %id, 0
  %answer = and i1 %suits, %is_known
  ret i1 %answer
}

define private i1 @any.core(ptr %ids, i1 %listed) nounwind {
entry:
  %allowed = alloca [128 x i8], align 8
  %failure = call i32 @sched_getaffinity(i32 0, ptr inttoptr (i64 128 to ptr), ptr %allowed)
  %failed = icmp ne i32 %failure, 0
  br i1 %failed, label %ask_own, label %loop
loop:
  %core = phi i32 [0, %entry], [%next, %step]
  %seen = phi i64 [0, %entry], [%now_seen, %step]
  %index = lshr i32 %core, 3
  %address = getelementptr i8, ptr %allowed, i32 %index
  %byte = load i8, ptr %address
  %bits = zext i8 %byte to i32
  %place = and i32 %core, 7
  %shifted = lshr i32 %bits, %place
  %is_allowed = trunc i32 %shifted to i1
  br i1 %is_allowed, label %ask, label %step
ask:
  %midr = call i64 @read.midr(i32 %core)
  %found = call i1 @midr.suits(i64 %midr, ptr %ids, i1 %listed)
  br i1 %found, label %yes, label %step
step:
  %latest = phi i64 [0, %loop], [%midr, %ask]
  %now_seen = or i64 %seen, %latest
  %next = add i32 %core, 1
  %more = icmp ult i32 %next, 1024
  br i1 %more, label %loop, label %end
end:
  %told = icmp ne i64 %now_seen, 0
  br i1 %told, label %no, label %ask_own
ask_own:
  %answer = call ptr @getauxval(ptr inttoptr (i64 16 to ptr)) ; AT_HWCAP
  %hwcap = ptrtoint ptr %answer to i64
  %at11 = lshr i64 %hwcap, 11
  %may_read = trunc i64 %at11 to i1
  br i1 %may_read, label %read_own, label %no
read_own:
  %own = call i64 asm sideeffect "mrs $0, midr_el1", "=r"()
  %suits = call i1 @midr.suits(i64 %own, ptr %ids, i1 %listed)
  ret i1 %suits
yes:
  ret i1 true
no:
  ret i1 false
}
)";

// The bits that must be set in what CPUID gives, and in XCR0, where the system says which registers
// it saves.
struct X86Bits {
  uint32_t leaf1_ecx = 0;
  uint32_t leaf7_ebx = 0;
  uint32_t xcr0 = 0;
  uint32_t leaf7_ecx = 0;
  uint32_t leaf7_1_eax = 0;
};

X86Bits RequiredBits(const Isa& isa) {
  constexpr uint32_t kAvxAndXsave = 1U << 28 | 1U << 27;
  static const std::map<std::string, X86Bits> kBits = {{"sse4.2", {1U << 20}},
                                                       {"fma", {1U << 12}},
                                                       {"f16c", {1U << 29}},
                                                       {"avx2", {kAvxAndXsave, 1U << 5, 0x06}},
                                                       {"avxvnni", {.leaf7_1_eax = 1U << 4}},
                                                       {"avx512f", {0, 1U << 16, 0xe6}},
                                                       {"avx512dq", {0, 1U << 17}},
                                                       {"avx512bw", {0, 1U << 30}},
                                                       {"avx512vl", {0, 1U << 31}},
                                                       {"avx512vnni", {.leaf7_ecx = 1U << 11}}};
  X86Bits all;
  for (const std::string& feature : isa.Features()) {
    const X86Bits& bits = kBits.at(feature);
    all = {all.leaf1_ecx | bits.leaf1_ecx, all.leaf7_ebx | bits.leaf7_ebx, all.xcr0 | bits.xcr0,
           all.leaf7_ecx | bits.leaf7_ecx, all.leaf7_1_eax | bits.leaf7_1_eax};
  }
  return all;
}

// Only the system may read an ARM processor's features, and it passes them on as AT_HWCAP and
// AT_HWCAP2.
std::string ArmSupportedBody(const Isa& isa) {
  std::string body;
  std::string has_all = "true";
  // Some kernels advertise what the core that they booted on has, whatever the others lack.
  if (isa.arch == "aarch64") {
    body =
        "  %early = call i1 @any.core(ptr @early.ids, i1 true)\n  %credible = xor i1 %early, "
        "true\n";
    has_all = "%credible";
  }
  for (const std::string& feature : isa.Features()) {
    const Feature* const known = FindFeature(isa.arch, feature);
    if (known == nullptr) continue;
    body += fmt::format(R"(  %pointer.{0} = call ptr @getauxval(ptr inttoptr (i32 {1} to ptr))
  %word.{0} = ptrtoint ptr %pointer.{0} to i32
  %shifted.{0} = lshr i32 %word.{0}, {2}
  %has.{0} = trunc i32 %shifted.{0} to i1
  %all.{0} = and i1 {3}, %has.{0}
)",
                        feature, known->word == kHwcap ? AT_HWCAP : AT_HWCAP2, known->bit, has_all);
    has_all = "%all." + feature;
  }
  return body + fmt::format("  %answer = zext i1 {} to i32\n  ret i32 %answer\n", has_all);
}

}  // namespace

std::string_view ProcessorTestImports() { return kImports; }

// Each test guards the next: XGETBV faults without XSAVE, and leaf 7 may not exist.
std::string SupportedBody(const Isa& isa) {
  if (isa.Rank() == 0) return "  ret i32 1\n";
  if (isa.arch != "x86_64") return ArmSupportedBody(isa);
  std::string body;
  int tests = 0;
  const auto require = [&](std::string_view instruction, int input, int output, uint32_t bits,
                           int subleaf = 0) {
    if (bits == 0) return;
    body += fmt::format(
        R"(  %all{0} = call {{i32, i32, i32, i32}} asm sideeffect "{1}", "={{ax}},={{bx}},={{cx}},={{dx}},0,2"(i32 {2}, i32 {5})
  %word{0} = extractvalue {{i32, i32, i32, i32}} %all{0}, {3}
  %bits{0} = and i32 %word{0}, {4}
  %has{0} = icmp eq i32 %bits{0}, {4}
  br i1 %has{0}, label %passed{0}, label %no
passed{0}:
)",
        tests++, instruction, input, output, static_cast<int32_t>(bits), subleaf);
  };
  const X86Bits bits = RequiredBits(isa);
  require("cpuid", 1, 2, bits.leaf1_ecx);
  require("xgetbv", 0, 0, bits.xcr0);
  require("cpuid", 7, 1, bits.leaf7_ebx);
  require("cpuid", 7, 2, bits.leaf7_ecx);
  require("cpuid", 7, 0, bits.leaf7_1_eax, 1);
  return body + "  ret i32 1\nno:\n  ret i32 0\n";
}

bool CanIdentifyCores(std::string_view arch) { return arch != "armv7"; }

std::string DefineCoreTestFor(std::string_view module, std::string_view arch) {
  if (module.find("@any.core(") == std::string_view::npos) return "";
  Require(CanIdentifyCores(arch), "there is no test of such cores");
  if (arch == "x86_64") return fmt::format("{}{}", kIsListed, kX86CoreTest);
  const std::vector<uint32_t> early = EarlyCoreIds();
  return fmt::format("{}{}@early.ids = private constant [{} x i32] [i32 {}, i32 0]\n", kIsListed,
                     kAarch64CoreTest, early.size() + 1, fmt::join(early, ", i32 "));
}

}  // namespace tiletune
