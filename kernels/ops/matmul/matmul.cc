#include "kernels/ops/matmul/matmul.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "kernels/ops/matmul/blocks/block_matmul.h"
#include "kernels/ops/matmul/blocks/block_space.h"
#include "kernels/ops/matmul/cpu_knobs.h"
#include "kernels/ops/matmul/cpu_matmul.h"
#include "kernels/ops/matmul/cpu_space.h"
#include "kernels/ops/matmul/gpu_knobs.h"
#include "kernels/ops/matmul/gpu_matmul.h"
#include "kernels/ops/matmul/gpu_space.h"
#include "kernels/ops/matmul/row_reader.h"
#include "kernels/ops/matmul/unpack.h"

namespace tiletune {
namespace {

std::string Pack(const MatmulParams& w, const PackedLayout& layout, const Tensor& weight) {
  const bool is_nk = w.layout == Layout::kNK;
  return PackWeight(layout, {w.batch, w.n, w.k, is_nk ? w.k : 1, is_nk ? 1 : w.n}, weight);
}

}  // namespace

Matmul::Matmul(const MatmulParams& w)
    : Matmul(
          w, std::make_shared<RowReader>(w.m, w.k),
          {{w.m, w.k}, w.layout == Layout::kNK ? Shape{w.n, w.k} : Shape{w.k, w.n}, {w.m, w.n}}) {}

Matmul::Matmul(MatmulParams params, std::shared_ptr<const RowReader> rows, Shapes shapes)
    : SumOfProducts(std::move(params)), rows_(std::move(rows)), shapes_(std::move(shapes)) {
  if (w_.dtype.has_blocks() && rows_->is_gathered())
    throw InputError("a conv cannot have dtype={}; use dtype=i8w", w_.dtype.name);
}

std::vector<Operand> Matmul::Inputs() const {
  const WeightFormat& format = w_.dtype.weight;
  std::vector<Operand> inputs = {
      {"data", w_.dtype.data, Batched(shapes_.data)},
      {kWeight, format.element, Batched(shapes_.weight), w_.packs_ahead}};
  if (w_.dtype.has_blocks()) {
    inputs.back().shape = {w_.n, BlockCount(w_), format.block_bytes()};
    inputs.push_back({kBlockScale, format.scale, {w_.n, BlockCount(w_)}, true});
  }
  if (format.has_zero_points)
    inputs.push_back({kWeightZeroPoint, Element::kU8, {w_.n, ZeroPointBytes(w_)}, true});
  std::ranges::copy(LaterInputs(), std::back_inserter(inputs));
  return inputs;
}

Operand Matmul::Output() const { return {"out", OutputElement(w_), Batched(shapes_.out)}; }

// Gathered data is not laid out by depth, but its weight is.
DepthAxis Matmul::depth_axis() const { return {rows_->is_gathered() ? kWeight : "data"}; }

Size Matmul::FlopsAt(const Sizes& sizes) const {
  const MatmulSizes s = MatmulSizes::Of(sizes);
  return 2 * s.outputs() * s.k;
}

Generator Matmul::OnCpu(const Target& target, bool has_cold_weights) const {
  const MatmulProblem p = On(target, has_cold_weights);
  if (w_.dtype.has_blocks()) {
    return {
        DefineBlockSpace(p),
        [p](const Config& c) { return GenerateBlockMatmul(p, BlockOverlay(c)); },
        [p](const Config& c, const TensorByName& inputs) {
          return PackBlocks(MakeTiling(p, BlockOverlay(c)).layout, inputs);
        },
        [p, this](const Config& c, const Sizes& sizes) {
          return GenerateBlockMatmul(Opened(p, sizes), BlockOverlay(c));
        },
        [p](const Config& c, const std::string& input, const Term& at, const PackedReader& read) {
          return UnpackBlocks(MakeTiling(p, BlockOverlay(c)).layout, input, at, read);
        },
        [p, this](const Config& c, const Sizes& sizes, const Map& prologue) {
          MatmulProblem own = sizes.empty() ? p : Opened(p, sizes);
          own.prologue = prologue;
          return GenerateBlockMatmul(own, BlockOverlay(c));
        }};
  }
  const auto layout = [p](const Config& c) {
    return PackedLayoutOf(p.params, MakeTiling(p, Overlay(c)), p.params.k);
  };
  return {DefineCpuSpace(p), [p](const Config& c) { return GenerateCpuMatmul(p, Overlay(c)); },
          [=](const Config& c, const TensorByName& inputs) {
            return Pack(p.params, layout(c), inputs(kWeight));
          },
          [p, this](const Config& c, const Sizes& sizes) {
            return GenerateCpuMatmul(Opened(p, sizes), Overlay(c));
          },
          [=](const Config& c, const std::string& /*input*/, const Term& at,
              const PackedReader& read) { return UnpackWeight(p.params, layout(c), at, read); }};
}

Generator Matmul::OnVulkan(const Target& target) const {
  const MatmulProblem p = On(target);
  return {DefineGpuSpace(p), [p](const Config& c) { return GenerateGpuMatmul(p, GpuOverlay(c)); },
          [p](const Config& c, const TensorByName& inputs) {
            const GpuTiling t = MakeTiling(p, GpuOverlay(c));
            if (p.params.dtype.has_blocks()) return PackBlocks(BlockLayoutOf(p.params, t), inputs);
            return Pack(p.params, PackedLayoutOf(p.params, t), inputs(kWeight));
          },
          [p, this](const Config& c, const Sizes& sizes) {
            return GenerateGpuMatmul(Opened(p, sizes), GpuOverlay(c));
          },
          [p](const Config& c, const std::string& input, const Term& at, const PackedReader& read) {
            const GpuTiling t = MakeTiling(p, GpuOverlay(c));
            return p.params.dtype.has_blocks()
                       ? UnpackBlocks(BlockLayoutOf(p.params, t), input, at, read)
                       : UnpackWeight(p.params, PackedLayoutOf(p.params, t), at, read);
          }};
}

PanelLayout Matmul::PanelOf(const Target& target, const Config& config) const {
  return w_.dtype.has_blocks() ? PanelLayoutOf(On(target), BlockOverlay(config))
                               : PanelLayoutOf(On(target), Overlay(config));
}

// To pack at each call changes the best config more than any size does.
double Matmul::DistanceTo(const Operation& other) const {
  const auto* const matmul = dynamic_cast<const Matmul*>(&other);
  if (matmul == nullptr || matmul->dtype() != dtype()) return HUGE_VAL;
  const MatmulParams& theirs = matmul->w_;
  return Distance(Extents(), other.Extents()) + (theirs.packs_ahead != w_.packs_ahead ? 7 : 0) +
         (theirs.layout != w_.layout ? 2 : 0) +
         (theirs.epilogue.steps != w_.epilogue.steps ? 0.1 : 0) +
         (theirs.batch != w_.batch ? 0.1 : 0);
}

Workload Matmul::WithEpilogue(const Epilogue& epilogue) const {
  MatmulParams params = w_;
  params.epilogue = epilogue;
  return With(params);
}

RowTile Matmul::TileRows(Interval rows) const {
  MatmulParams params = w_;
  (w_.batch > 1 ? params.batch : params.m) = rows.size();
  RowTile tile{With(params), EpilogueParts(rows)};
  tile.inputs["data"] = rows * (w_.batch > 1 ? rows_->Elements().fixed() : w_.k);
  if (w_.batch > 1) tile.inputs[kWeight] = rows * (w_.n * w_.k);
  return tile;
}

Workload Matmul::Resized(const Shape& sizes) const {
  MatmulParams params = w_;
  for (size_t i = 0; int64_t* const size : {&params.batch, &params.m, &params.n, &params.k})
    *size = std::max<int64_t>(sizes.at(i++), 1);
  return With(params);
}

std::shared_ptr<const RowReader> Matmul::OpenRows(const Sizes& sizes) const {
  return std::make_shared<RowReader>(MatmulSizes::Of(sizes).m, MatmulSizes::Of(sizes).k);
}

MatmulProblem Matmul::Opened(MatmulProblem problem, const Sizes& sizes) const {
  problem.sizes = MatmulSizes::Of(sizes);
  problem.rows = OpenRows(sizes);
  return problem;
}

}  // namespace tiletune
