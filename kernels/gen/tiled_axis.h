// An axis as a kernel walks it, whether its extent is fixed or is known only at run time.
#pragma once

#include "kernels/gen/axis.h"

namespace tiletune {

class TiledAxis {
 public:
  using Body = std::function<void(const Tile&)>;

  // If the extent is fixed, these are the axis itself. If not, they take only its tile's size.

  // Tiles that differ in size by at most one. The kernel has a body for each size that the extent's
  // bounds allow.
  static std::unique_ptr<TiledAxis> Balanced(Builder& b, const Axis& axis, const Size& extent);
  // Whole tiles, and then the edge in tiles of `unit`, which divides their size.
  static std::unique_ptr<TiledAxis> WithRemainder(Builder& b, const Axis& axis, const Size& extent,
                                                  int unit);

  virtual ~TiledAxis() = default;

  virtual Expr tiles() const = 0;
  virtual Expr Start(const Expr& index) const = 0;
  // `range` is of tile indices. Only if the extent is not fixed may it be empty.
  virtual void ForTiles(Builder& b, const std::string& name, const Range& range,
                        const Body& body) const = 0;
};

}  // namespace tiletune
