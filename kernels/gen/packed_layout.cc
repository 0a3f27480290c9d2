#include "kernels/gen/packed_layout.h"

#include <algorithm>
#include <cstring>

#include "common/arithmetic.h"

namespace tiletune {
namespace {

// The destination is 0 at first.
void CopyWeight(int bits, const char* source, int64_t from, char* destination, int64_t to) {
  if (bits >= 8) {
    std::memcpy(destination + to * bits / 8, source + from * bits / 8, bits / 8);
    return;
  }
  const int value = source[from * bits / 8] >> from * bits % 8 & ((1 << bits) - 1);
  char& byte = destination[to * bits / 8];
  byte = static_cast<char>(byte | value << to * bits % 8);
}

}  // namespace

int64_t PackedLayout::Size(int64_t count) const {
  const int64_t last_width = count == panels ? last.width : std::max(whole.width, last.width);
  return RoundUp((count - 1) * PanelSize() + last_width * depth,
                 CeilDiv(alignment_bits, format.bits));
}

std::string PackWeight(const PackedLayout& layout, const WeightStrides& from,
                       const Tensor& weight) {
  const int64_t matrix_bytes = layout.MatrixBytes();
  std::string packed(from.batch * matrix_bytes, 0);
  for (int64_t batch = 0; batch < from.batch; ++batch) {
    char* const matrix = packed.data() + batch * matrix_bytes;
    for (int64_t column = 0; column < from.n; ++column) {
      const int64_t panel = column / layout.nr;
      const auto [width, group] = panel + 1 < layout.panels ? layout.whole : layout.last;
      double sum = 0;
      for (int64_t k = 0; k < from.k; ++k) {
        const int64_t source =
            batch * from.n * from.k + column * from.column_stride + k * from.depth_stride;
        CopyWeight(layout.format.bits, weight.bytes.data(), source, matrix,
                   panel * layout.PanelSize() + PackedIndex(column % layout.nr, k, width, group));
        if (layout.column_sum_bytes > 0) sum += weight.At(source);
      }
      if (layout.column_sum_bytes > 0)
        WriteElement(Element::kI32, matrix + matrix_bytes - layout.column_sum_bytes, column, sum);
    }
  }
  return packed;
}

}  // namespace tiletune
