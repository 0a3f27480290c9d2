#include "kernels/llvm/c_library.h"

#include <set>

#include "common/c_imports.h"

namespace tiletune {
namespace {

#define TT_PROTOTYPE(result, name, parameters) #result " " #name #parameters ";\n"

constexpr const char* kMathHeader = TT_MATHS_FUNCTIONS(TT_PROTOTYPE) R"(
typedef float float_t;
typedef double double_t;
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VAL __builtin_huge_val()
#define HUGE_VALF __builtin_huge_valf()
#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf(x)
#define isfinite(x) __builtin_isfinite(x)
#define isnormal(x) __builtin_isnormal(x)
#define isgreater(x, y) __builtin_isgreater(x, y)
#define isgreaterequal(x, y) __builtin_isgreaterequal(x, y)
#define isless(x, y) __builtin_isless(x, y)
#define islessequal(x, y) __builtin_islessequal(x, y)
#define islessgreater(x, y) __builtin_islessgreater(x, y)
#define isunordered(x, y) __builtin_isunordered(x, y)
enum { FP_NAN, FP_INFINITE, FP_ZERO, FP_SUBNORMAL, FP_NORMAL };
#define fpclassify(x) __builtin_fpclassify(FP_NAN, FP_INFINITE, FP_NORMAL, FP_SUBNORMAL, FP_ZERO, x)
#define nan(tag) __builtin_nan(tag)
#define nanf(tag) __builtin_nanf(tag)
#define signbit(x) __builtin_signbit(x)
#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.434294481903251827651
#define M_LN2 0.693147180559945309417
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.785398163397448309616
#define M_1_PI 0.318309886183790671538
#define M_2_PI 0.636619772367581343076
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.707106781186547524401
)";

constexpr const char* kStringHeader = "#include <stddef.h>\n" TT_MEMORY_FUNCTIONS(TT_PROTOTYPE);

#undef TT_PROTOTYPE

// But for the first line, these are declared so that a call is refused by its name, and so that the
// file may have a main of its own, which is left out.
constexpr const char* kStdlibHeader = R"(#include <stddef.h>
int abs(int); long labs(long); long long llabs(long long);
void* malloc(size_t); void* calloc(size_t, size_t); void* realloc(void*, size_t);
void* aligned_alloc(size_t, size_t); void free(void*);
void abort(void); void exit(int); int rand(void); void srand(unsigned);
#define RAND_MAX 2147483647
#define alloca(bytes) __builtin_alloca(bytes)
)";

constexpr const char* kStdioHeader = R"(#include <stddef.h>
typedef struct FILE FILE;
extern FILE *stdout, *stderr;
int printf(const char*, ...); int fprintf(FILE*, const char*, ...); int puts(const char*);
)";

// A failed assertion is a crash, with SIGTRAP.
constexpr const char* kAssertHeader = R"(#undef assert
#ifdef NDEBUG
#define assert(holds) ((void)0)
#else
#define assert(holds) ((holds) ? (void)0 : __builtin_debugtrap())
#endif
#define static_assert _Static_assert
)";

}  // namespace

const std::map<std::string, std::string>& CLibraryHeaders() {
  static const std::map<std::string, std::string> kHeaders = {
      {"assert.h", kAssertHeader}, {"inttypes.h", "#include <stdint.h>\n"},
      {"math.h", kMathHeader},     {"stdio.h", kStdioHeader},
      {"stdlib.h", kStdlibHeader}, {"string.h", kStringHeader}};
  return kHeaders;
}

bool MayImport(std::string_view symbol) {
#define TT_FUNCTION(result, name, parameters) #name,
#define TT_HELPER(name) ("__aeabi_" #name),
  static const std::set<std::string_view> kNames = {
      TT_MEMORY_FUNCTIONS(TT_FUNCTION) TT_MATHS_FUNCTIONS(TT_FUNCTION) TT_ARMV7_HELPERS(TT_HELPER)};
#undef TT_FUNCTION
#undef TT_HELPER
  return kNames.contains(symbol);
}

}  // namespace tiletune
