// The operations dense and packed_dense.
#pragma once

#include "kernels/ops/sums/sum_of_products.h"

namespace tiletune {

class Matmul : public SumOfProducts {
 public:
  // Throws InputError if it is beyond the limits.
  explicit Matmul(const MatmulParams& w);

  const RowReader& rows() const { return *rows_; }

  std::string Spelling() const override;
  std::vector<Operand> Inputs() const override;
  Operand Output() const override;
  Generator OnCpu(const Target& target, bool has_cold_weights) const override;
  Generator OnVulkan(const Target& target) const override;

  bool packs_ahead() const override { return w_.packs_ahead; }
  double DistanceTo(const Operation& other) const override;
  std::string Identifier() const override;
  Workload WithEpilogue(const Epilogue& epilogue) const override;
  std::optional<int64_t> PrologueColumns(const Sizes& /*open_sizes*/) const override {
    return w_.dtype.quantises_data ? std::optional(w_.k) : std::nullopt;
  }
  int64_t Rows() const override { return w_.batch > 1 ? w_.batch : w_.m; }
  RowTile TileRows(Interval rows) const override;
  // The list is that of MatmulSizes. Only floats may have n or k open, and k only in Layout::kKN.
  Workload Resized(const Shape& sizes) const override;
  Size FlopsAt(const Sizes& sizes) const override;
  std::vector<double> Sums(const Tensors& inputs, Interval depth, Summands summands) const override;

  // The same operation with other parameters.
  virtual Workload With(const MatmulParams& params) const { return Workload::Make<Matmul>(params); }

  MatmulProblem On(const Target& target, bool has_cold_weights = false) const {
    return {w_, rows_, target, has_cold_weights};
  }
  // What a complete config makes of a weight that is packed for a CPU.
  PanelLayout PanelOf(const Target& target, const Config& config) const;

 protected:
  // Of one matrix of the batch.
  struct Shapes {
    Shape data;
    Shape weight;
    Shape out;
  };

  Matmul(MatmulParams params, std::shared_ptr<const RowReader> rows, Shapes shapes);

  virtual std::shared_ptr<const RowReader> OpenRows(const Sizes& sizes) const;

 private:
  DepthAxis depth_axis() const override;
  MatmulProblem Opened(MatmulProblem problem, const Sizes& sizes) const;

  const std::shared_ptr<const RowReader> rows_;
  const Shapes shapes_;
};

OperationKind DenseKind();
OperationKind PackedDenseKind();

}  // namespace tiletune
