// A convolution is a packed matmul whose rows of data are gathered from images.
#pragma once

#include "kernels/ops/conv/window.h"
#include "kernels/ops/matmul/matmul.h"

namespace tiletune {

class Convolution final : public Matmul {
 public:
  // The window, which must have passed CheckWindow, decides m and k.
  Convolution(const Window& window, const MatmulParams& params);

  const Window& window() const { return window_; }
  // With a call's open sizes, which may be none.
  OpenWindow WindowAt(const Sizes& sizes) const;

  std::string Spelling() const override;
  std::string Identifier() const override;
  int64_t Rows() const override;
  RowTile TileRows(Interval rows) const override;
  // The window's list follows the matmul's.
  Workload Resized(const Shape& sizes) const override;

 private:
  Workload With(const MatmulParams& params) const override;
  std::shared_ptr<const RowReader> OpenRows(const Sizes& sizes) const override;

  const Window window_;
};

OperationKind ConvKind();

}  // namespace tiletune
