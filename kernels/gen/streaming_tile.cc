#include "kernels/gen/streaming_tile.h"

#include <fmt/format.h>

#include "common/arithmetic.h"

namespace tiletune {
namespace {

// The operands are $0 the rows, $1 the steps, $2 the data, $3 the weights and $4 the sums. The rest
// are strides in bytes, $5 of the data, $6 of the weights and $7 of the sums, and $8 the columns.

// A caller may have left its own ZA for whoever next needs the array to save. See "The ZA lazy
// saving scheme" in Arm's procedure call standard.
constexpr std::string_view kEnter = R"(mrs x9, tpidr2_el0
cbz x9, 11f
ldr x10, [x9]
ldrh w11, [x9, #8]
cbz x10, 10f
cbz w11, 10f
mov w12, #0
9:
str za[w12, 0], [x10]
addsvl x10, x10, #1
add w12, w12, #1
cmp w12, w11
b.lo 9b
10:
msr tpidr2_el0, xzr
11:
mrs x16, fpsr
smstart
ptrue p0.b
)";

// ZA is four square tiles, which take two vectors of rows by two of columns. x9 is their first row,
// and x10 their first column. Lanes beyond the edges load as 0, and are not stored.
constexpr std::string_view kOuterProducts = R"(mov x9, #0
1:
mov x10, #0
2:
{predicates}
zero {{za}}
add x13, $2, x9, lsl #2
add x14, $3, x10, lsl #2
mov x15, $1
3:
{loads}
add x13, x13, $5
add x14, x14, $6
{product} za0.s, p0/m, p0/m, z0.{lane}, z2.{lane}
{product} za1.s, p0/m, p0/m, z0.{lane}, z3.{lane}
{product} za2.s, p0/m, p0/m, z1.{lane}, z2.{lane}
{product} za3.s, p0/m, p0/m, z1.{lane}, z3.{lane}
subs x15, x15, #1
b.ne 3b
madd x13, x9, $7, $4
add x13, x13, x10, lsl #2
cntw x14
mov x15, x9
{upper_rows}
{lower_rows}
6:
incw x10, all, mul #2
cmp x10, $8
b.lo 2b
incw x9, all, mul #2
cmp x9, $0
b.lo 1b
)";

constexpr std::string_view kColumnPredicates = R"(whilelt p3.s, x10, $8
mov x11, x10
incw x11
whilelt p4.s, x11, $8
)";

constexpr std::string_view kRowPredicates = R"(whilelt p1.s, x9, $0
mov x11, x9
incw x11
whilelt p2.s, x11, $0)";

constexpr std::string_view kLoads = R"(ld1w {z0.s}, p1/z, [x13]
ld1w {z1.s}, p2/z, [x13, #1, mul vl]
ld1w {z2.s}, p3/z, [x14]
ld1w {z3.s}, p4/z, [x14, #1, mul vl])";

constexpr std::string_view kPairPredicates = R"(whilelt pn8.s, x9, $0, vlx2
whilelt pn9.s, x10, $8, vlx2)";

constexpr std::string_view kPairLoads = R"(ld1w {z0.s, z1.s}, pn8/z, [x13]
ld1w {z2.s, z3.s}, pn9/z, [x14])";

// Of two tiles side by side. x15 counts the rows, and x14 is the lanes.
constexpr std::string_view kStoreRows = R"(mov w12, #0
{0}:
st1w {{za{1}h.s[w12, 0]}}, p3, [x13]
st1w {{za{2}h.s[w12, 0]}}, p4, [x13, x14, lsl #2]
add x13, x13, $7
add x15, x15, #1
cmp x15, $0
b.hs 6f
add w12, w12, #1
cmp w12, w14
b.lo {0}b)";

// Each row's sums are a group of four vectors of ZA.
constexpr std::string_view kOneByOne = R"(mov w8, #0
mov x10, #0
2:
whilelt pn8.s, x10, $8, vlx4
zero {{za}}
mov x13, $2
add x14, $3, x10, lsl #2
mov x15, $1
3:
ld1w {{z4.s - z7.s}}, pn8/z, [x14]
{products}add x13, x13, $5
add x14, x14, $6
subs x15, x15, #1
b.ne 3b
add x13, $4, x10, lsl #2
{stores}6:
incw x10, all, mul #4
cmp x10, $8
b.lo 2b
)";

constexpr std::string_view kRowProduct = R"(ld1rw {{z{0}.s}}, p0/z, [x13, #{1}]
{2} za.s[w8, {0}, vgx4], {{z4.{3} - z7.{3}}}, z{0}.{3}
)";

constexpr std::string_view kRowStore = R"(cmp $0, #{0}
b.ls 6f
mova {{z4.d - z7.d}}, za.d[w8, {0}, vgx4]
st1w {{z4.s - z7.s}}, pn8, [x13]
add x13, x13, $7
)";

bool GoesOneByOne(const StreamingKernel& kernel, int64_t rows) {
  return kernel.has_multi_vectors() && rows <= kMaxRowsOneByOne;
}

std::string WriteStreamingLoops(const StreamingKernel& kernel, int64_t rows) {
  const char lane = kernel.depth == 1 ? 's' : kernel.depth == 2 ? 'h' : 'b';
  if (GoesOneByOne(kernel, rows)) {
    std::string products;
    std::string stores;
    for (int row = 0; row < rows; ++row) {
      products += fmt::format(kRowProduct, row, 4 * row, kernel.multi_vector_product, lane);
      stores += fmt::format(kRowStore, row);
    }
    return fmt::format(kOneByOne, fmt::arg("products", products), fmt::arg("stores", stores));
  }
  const bool has_pairs = kernel.has_multi_vectors();
  const std::string predicates =
      fmt::format("{}{}", kColumnPredicates, has_pairs ? kPairPredicates : kRowPredicates);
  return fmt::format(kOuterProducts, fmt::arg("predicates", predicates),
                     fmt::arg("loads", has_pairs ? kPairLoads : kLoads),
                     fmt::arg("product", kernel.outer_product), fmt::arg("lane", lane),
                     fmt::arg("upper_rows", fmt::format(kStoreRows, 4, 0, 1)),
                     fmt::arg("lower_rows", fmt::format(kStoreRows, 5, 2, 3)));
}

}  // namespace

// To change the mode raises every flag of floating point, so x16 keeps them.
void MultiplyStreaming(Builder& b, const StreamingKernel& kernel, const StreamingTile& tile,
                       int64_t most_rows, const Expr& rows, const Expr& steps, const Address& data,
                       const Address& weight, const Address& sums) {
  ir::Assembly code{
      .text = fmt::format(".arch_extension {}\n{}{}smstop\nmsr fpsr, x16\n", kernel.feature, kEnter,
                          WriteStreamingLoops(kernel, most_rows)),
      .operands = {{rows},
                   {steps},
                   {data.index, data.buffer},
                   {weight.index, weight.buffer},
                   {sums.index, sums.buffer},
                   {4 * tile.data_step},
                   {4 * tile.weight_step},
                   {4 * tile.sums_stride},
                   {tile.columns}}};
  // To change the mode clears every vector register, and so those too that a function must keep.
  for (int i = 0; i < 32; ++i) code.clobbers.push_back(fmt::format("v{}", i));
  for (int i = 8; i <= 16; ++i) code.clobbers.push_back(fmt::format("x{}", i));
  b.Assemble(std::move(code));
}

// An instruction is taken to need two cycles, and a group of four vectors four.
double StreamingCycles(const StreamingKernel& kernel, int64_t lanes, int64_t rows, int64_t columns,
                       int64_t steps) {
  constexpr int64_t kChangeOfModeCycles = 300;
  const int64_t in_step = GoesOneByOne(kernel, rows)
                              ? CeilDiv(columns, 4 * lanes) * 4 * (rows + 1)
                              : CeilDiv(rows, 2 * lanes) * CeilDiv(columns, 2 * lanes) *
                                    (kernel.has_multi_vectors() ? 8 : 9);
  return static_cast<double>(kChangeOfModeCycles + steps * in_step +
                             2 * rows * CeilDiv(columns, lanes));
}

}  // namespace tiletune
