// What a matmul and a direct convolution have in common: each output is a sum of k products of data
// and weights, and then an epilogue. So they are checked alike.
#pragma once

#include "kernels/ops/matmul/params.h"
#include "kernels/ops/registry.h"

namespace tiletune {

enum class Summands : uint8_t {
  kProducts,
  // For weights in blocks: the products' sizes, and how far each moves if data that lies near a tie
  // is quantised the other way.
  kSizes,
  kDoubts,
};

// An input that has each sum's terms in order, and how far apart those lie in it.
struct DepthAxis {
  const char* input;
  int64_t stride = 1;
};

class SumOfProducts : public Operation {
 public:
  const MatmulParams& params() const { return w_; }

  double Flops() const override;
  Tensor Reference(const Tensors& inputs) const override;
  DType dtype() const override { return w_.dtype; }
  std::vector<float> Tolerances(const Tensors& inputs, Accuracy accuracy) const override;
  std::vector<TestVector> MakeTestVectors() const override;
  Shape Extents() const override { return {w_.m, w_.n, w_.k}; }
  const Epilogue* epilogue() const override { return &w_.epilogue; }

  // Of the data, less its zero point, times the weight, each as the dtype rounds it. They are in
  // double precision, and share no code with the generators. The products outside `depth` are known
  // to be zero. Slow for a large shape, so it heeds Ctrl-C.
  virtual std::vector<double> Sums(const Tensors& inputs, Interval depth = {0, INT64_MAX},
                                   Summands summands = Summands::kProducts) const = 0;

 protected:
  // Throws InputError if it is beyond the limits.
  explicit SumOfProducts(MatmulParams params);

  virtual DepthAxis depth_axis() const = 0;

  // The inputs that follow the weight's: the data's zero point, and those of the epilogue.
  std::vector<Operand> LaterInputs() const;
  // The parts of the epilogue's operands that go with these of Rows().
  std::map<std::string, Interval> EpilogueParts(Interval rows) const;
  Shape Batched(Shape shape) const;

  // The keys that follow the sizes, each after a comma; and the same in a C name.
  std::string SpellOptions() const;
  std::string IdentifyOptions() const;

  const MatmulParams w_;
};

// The keys that they share: n, batch, dtype, acc, epilogue, math and panel.
MatmulParams ParseSharedKeys(const Keys& keys);

}  // namespace tiletune
