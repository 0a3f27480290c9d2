// The operations dense and packed_dense.
#pragma once

#include "kernels/ops/matmul/params.h"
#include "kernels/ops/registry.h"

namespace tiletune {

class Matmul : public Operation {
 public:
  // Throws InputError if it is beyond the limits.
  explicit Matmul(const MatmulParams& w);

  const MatmulParams& params() const { return w_; }
  const RowReader& rows() const { return *rows_; }

  std::string Spelling() const override;
  std::vector<Operand> Inputs() const override;
  Operand Output() const override;
  double Flops() const override;
  Tensor Reference(const Tensors& inputs) const override;
  Generator OnCpu(const Target& target, bool has_cold_weights) const override;
  Generator OnVulkan(const Target& target) const override;

  DType dtype() const override { return w_.dtype; }
  bool packs_ahead() const override { return w_.packs_ahead; }
  std::vector<float> Tolerances(const Tensors& inputs, Accuracy accuracy) const override;
  std::vector<TestVector> MakeTestVectors() const override;
  Shape Extents() const override { return {w_.m, w_.n, w_.k}; }
  double DistanceTo(const Operation& other) const override;
  std::string Identifier() const override;
  const Epilogue* epilogue() const override { return &w_.epilogue; }
  Workload WithEpilogue(const Epilogue& epilogue) const override;
  int64_t Rows() const override { return w_.batch > 1 ? w_.batch : w_.m; }
  RowTile TileRows(Interval rows) const override;
  // The list is that of MatmulSizes. Only floats may have n or k open, and k only in Layout::kKN.
  Workload Resized(const Shape& sizes) const override;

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

  // Those that follow the sizes, each after a comma; and the same in a C name.
  std::string SpellOptions() const;
  std::string IdentifyOptions() const;

  // The parts of the epilogue's operands that go with these of Rows().
  std::map<std::string, Interval> EpilogueParts(Interval rows) const;

 private:
  Shape Batched(Shape shape) const;
  MatmulProblem Opened(MatmulProblem problem, const Sizes& sizes) const;

  const MatmulParams w_;
  const std::shared_ptr<const RowReader> rows_;
  const Shapes shapes_;
};

// The keys that a convolution has too: n, batch, dtype, acc, epilogue, math and panel.
MatmulParams ParseSharedKeys(const Keys& keys);

OperationKind DenseKind();
OperationKind PackedDenseKind();

}  // namespace tiletune
