// Seen as (outer, depth), data and weight are read alike, whether they lie as they came, in packed
// panels or in shared memory. Outer is the row for the data and the column for the weight.
//
// Nothing here branches at an edge. A read past the outer edge repeats the last vector, and feeds
// only sums that are never stored. A read past the end of K gives zeros.
//
// Bytes that are multiplied as integers go in words of four depth values, and depth counts words.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/ir/builder.h"

namespace tiletune {

inline constexpr int kBytesInWord = 4;

// A word that holds the byte four times.
Expr InEachByte(Builder& b, const Expr& byte);

// Vectors run along one of the two axes, so one count of lanes is 1. Strides are in the buffer's
// elements, and hold for the first lane of each vector.
struct VectorLayout {
  int outer_lanes = 1;
  int depth_lanes = 1;
  Size outer_stride = 1;
  Size depth_stride = 1;
  // K, where words must be gathered a byte at a time: it is no multiple of four, or runs across the
  // rows. The buffer then holds bytes. Otherwise 0.
  int64_t loose_bytes = 0;

  int lanes() const { return outer_lanes * depth_lanes; }

  // Whether neighbours in memory differ in depth, and so should neighbouring threads.
  bool runs_along_depth() const { return depth_stride.high() < outer_stride.high(); }
};

// Where depth 0 lies for one outer index. Under a window, that is the start of the image, and the
// rest says where the window stands, counted from the start of the padding.
struct GpuLine {
  Address start;
  Expr y = 0;
  Expr x = 0;
};

struct GpuPanel;

// For data whose rows are gathered as they are read.
class GpuGather {
 public:
  virtual ~GpuGather() = default;
  virtual GpuLine Line(Builder& b, const GpuPanel& panel, const std::string& name,
                       const Expr& outer) const = 0;
  virtual Expr Read(Builder& b, const GpuPanel& panel, const GpuLine& line,
                    const Expr& k) const = 0;
};

// The part of an operand that one workgroup multiplies.
struct GpuPanel {
  VectorLayout layout;
  Address origin;
  // The start of the last vector, if the workgroup's tile can reach past it.
  std::optional<Expr> last_outer;
  Size depth;
  // What its vectors are widened to.
  ir::Scalar type = ir::Scalar::kF32;
  std::shared_ptr<const GpuGather> gather;
  // What they are rounded to first.
  ir::Scalar precision = type;

  // Of a panel that is not gathered: where depth 0 lies for this outer index.
  Address Start(Builder& b, const Expr& outer) const;

  Expr Clamp(const Expr& outer) const { return last_outer ? Min(outer, *last_outer) : outer; }
  Expr Widen(Builder& b, const Expr& stored) const;
  GpuLine Line(Builder& b, const std::string& name, const Expr& outer) const;

  Expr Vector(Builder& b, const GpuLine& line, const Expr& k, bool may_pass_end) const;
};

// By outer index, then by depth.
using Fragment = std::vector<std::vector<Expr>>;

// One thread's reads of a panel. Their addresses are worked out once, outside the loop over K.
class FragmentReader {
 public:
  // `outers` is what the thread needs. It runs in whole vectors.
  FragmentReader(Builder& b, std::string name, GpuPanel panel, const std::vector<Expr>& outers);

  // `depth` is a multiple of the panel's lanes along it.
  Fragment Read(Builder& b, const Expr& k, int depth, bool may_pass_end) const;

 private:
  std::string name_;
  GpuPanel panel_;
  std::vector<GpuLine> lines_;
};

// A copy in shared memory of `outers` by `depth` values, in the order of its source.
struct StagedBlock {
  VectorLayout source;
  int64_t outers;
  int64_t depth;
  // Unused vectors after each run, which move the next run to other banks.
  bool pad;

  VectorLayout Layout() const;
  int64_t Size() const;
  int64_t Vectors() const { return outers * depth / source.lanes(); }
};

}  // namespace tiletune
