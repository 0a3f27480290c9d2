#include "kernels/gen/packed_layout.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "common/arithmetic.h"

namespace tiletune {
namespace {

void CopyWeight(const WeightFormat& format, const Tensor& weight, int64_t from, char* destination,
                int64_t to) {
  const int bytes = format.bits / 8;
  if (bytes == TraitsOf(weight.element).bytes) {
    std::memcpy(destination + to * bytes, weight.bytes.data() + from * bytes, bytes);
    return;
  }
  const float rounded = RoundToBfloat16(static_cast<float>(weight.At(from)));
  const auto upper_half = static_cast<uint16_t>(std::bit_cast<uint32_t>(rounded) >> 16);
  std::memcpy(destination + to * bytes, &upper_half, bytes);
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
        CopyWeight(layout.format, weight, source, matrix,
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
