// The macros of a user's kernel, which its expressions may also name. They are the defines; each
// knob; and for a split such as tile_x, the extent of each loop from the outermost in, as tile_x_0,
// tile_x_1 and so on. The split's own macro is the product of all but the first.
#pragma once

#include "kernels/ops/custom/definition.h"
#include "kernels/space/expression.h"

namespace tiletune {

class MacroTable {
 public:
  explicit MacroTable(const CustomDefinition& definition);

  const std::vector<std::string>& names() const { return names_; }

  // A config has a setting for each knob, in order. This one must outlive the result.
  Expression::Lookup LookupIn(const Config& config) const;
  std::vector<Macro> MacrosOf(const Config& config) const;

 private:
  struct Origin {
    size_t knob = 0;
    // Those of the split, if this is one of its loops.
    std::optional<int64_t> loop;
    int64_t loops = 0;
    int64_t extent = 0;
  };

  static int64_t NumberOf(const Origin& origin, const Factors& factors);

  std::vector<Macro> defines_;
  std::vector<std::string> names_;
  // Of the names that follow the defines.
  std::vector<Origin> origins_;
};

}  // namespace tiletune
