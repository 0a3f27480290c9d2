// The CPU matmul's knobs as plain data, and what they come to for one shape.
#pragma once

#include <array>

#include "kernels/gen/micro_kernels.h"
#include "kernels/gen/operands.h"
#include "kernels/ops/matmul/packed_data.h"
#include "kernels/ops/matmul/params.h"
#include "kernels/space/config.h"

namespace tiletune {

struct BlockAndTile {
  // Tiles in a cache block.
  int64_t block = 1;
  int64_t tile = 1;
};

// How many ways each axis is shared out among threads.
struct Parts {
  int64_t batch = 1;
  int64_t rows = 1;
  int64_t columns = 1;
};

// What multiplies: the core's own vectors, or a matrix unit. The words for the latter are features.
enum class Unit : uint8_t { kVectors, kSme, kSme2 };
inline constexpr std::array<std::string_view, 3> kUnitWords = {"neon", "sme", "sme2"};

struct CpuSchedule {
  BlockAndTile m;
  BlockAndTile n;
  BlockAndTile k;
  bool pack = true;
  // Lanes for each column.
  int64_t group = 1;
  Operands prefetch;
  Parts parts;
  Pipeline pipeline = Pipeline::kNo;
  bool pack_data = false;
  Unit unit = Unit::kVectors;
};

// A schedule clamped to the extents and rounded to what the generator can do.
struct Tiling {
  MicroKernel micro_kernel;
  Axis rows;
  Axis columns;
  PanelShape panel;
  PanelShape edge_panel;
  // In tiles.
  int64_t row_block = 1;
  int64_t column_block = 1;
  // In depth values. The block is a multiple of the unroll, or all of K.
  int64_t kc = 1;
  int64_t unroll = 1;
  Parts parts;
  // Whether, of rows that are gathered, only those that meet the padding are copied.
  bool reads_in_place = false;
  // Null unless a matrix unit sums the tiles. The micro-kernel then only says how they are laid
  // out.
  const StreamingKernel* streaming = nullptr;
  std::optional<PackedDataShape> packed_data;
  Pipelining pipelining;

  // As the data is read or copied.
  MicroKernel DataKernel() const;
};

// Where windows overlap, it takes data that a stage before it has rounded to bfloat16.
MicroKernel MicroKernelFor(const MatmulProblem& problem);

// Null for the core's own vectors, and for a unit that cannot take the problem.
const StreamingKernel* StreamingKernelFor(const MatmulProblem& problem, Unit unit);
bool CanPipeline(const MatmulProblem& problem);

// Of one value, as it is stored.
inline int64_t DataBytes(const MatmulProblem& p) { return TraitsOf(p.params.dtype.data).bytes; }
inline int64_t WeightBytes(const MatmulProblem& p) { return p.params.dtype.weight.bits / 8; }

// The schedule's group must be 1, 2 or 4.
Tiling MakeTiling(const MatmulProblem& problem, const CpuSchedule& schedule);

// The same for a kernel with open sizes. Its axes only say how large a tile is.
Tiling MakeOpenTiling(const MatmulProblem& problem, CpuSchedule schedule);

// The shape of the whole column tiles, which is cheaper to find than all of the above.
PanelShape MainPanel(const MatmulProblem& problem, const CpuSchedule& schedule);

PanelLayout PanelLayoutOf(const MatmulProblem& problem, const CpuSchedule& schedule);

inline constexpr std::array kGroups = {1, 2, 4};

// Of panels that are so deep.
PackedLayout PackedLayoutOf(const MatmulParams& w, const Tiling& tiling, int64_t depth);

}  // namespace tiletune
