#include "kernels/ops/matmul/gpu_operand.h"

#include <fmt/core.h>

namespace tiletune {

namespace {

// Bytes past the end of K are zeros.
Expr GatherWord(Builder& b, const GpuPanel& panel, const GpuLine& line, const Expr& word) {
  const int64_t k = panel.layout.loose_bytes;
  const auto read = [&](const Expr& at) {
    if (panel.gather) return panel.gather->Read(b, panel, line, at);
    const Address from = line.start + at * (panel.layout.depth_stride.fixed() / kBytesInWord);
    return Cast(LoadVector(from, 1, 1), ir::Scalar::kI32);
  };
  const Expr bytes = ir::Gather(kBytesInWord, [&](int byte) {
    const Expr at = word * kBytesInWord + byte;
    const bool always_exists = k % kBytesInWord == 0 || byte < k % kBytesInWord;
    const Expr value = b.Let("byte", read(always_exists ? at : Min(at, k - 1)));
    return always_exists ? value : Select(at < k, value, ir::Splat(0, value.type()));
  });
  return Bitcast(Cast(b.Let("bytes", bytes), line.start.buffer.element), ir::Scalar::kI32);
}

}  // namespace

Expr InEachByte(Builder& b, const Expr& byte) {
  const Expr bytes =
      Cast(Broadcast(Cast(byte, ir::Scalar::kI32), kBytesInWord), byte.type().scalar);
  return b.Let("zeros", Bitcast(bytes, ir::Scalar::kI32));
}

Address GpuPanel::Start(Builder& b, const Expr& outer) const {
  return origin + Clamp(outer) * b.Index(layout.outer_stride);
}

Expr GpuPanel::Widen(Builder& b, const Expr& stored) const {
  if (stored.type().scalar == type && precision == type) return stored;
  return Cast(Cast(b.Let("narrow", stored), precision), type);
}

GpuLine GpuPanel::Line(Builder& b, const std::string& name, const Expr& outer) const {
  return gather ? gather->Line(b, *this, name, outer) : GpuLine{b.Let(name, Start(b, outer))};
}

Expr GpuPanel::Vector(Builder& b, const GpuLine& line, const Expr& k, bool may_pass_end) const {
  const auto at = [&](const Expr& inside) {
    const int lanes = layout.lanes();
    if (layout.loose_bytes > 0) return GatherWord(b, *this, line, inside);
    if (gather) return gather->Read(b, *this, line, inside);
    return Widen(b, LoadVector(line.start + inside * b.Index(layout.depth_stride), lanes, lanes));
  };
  if (!may_pass_end) return at(k);
  // Within the select, the load would become a branch, and dozens of those choke a driver.
  const Expr clamped = b.Let("clamped", at(Min(k, b.Index(depth - layout.depth_lanes))));
  return Select(k < b.Index(depth), clamped, ir::Splat(0, clamped.type()));
}

FragmentReader::FragmentReader(Builder& b, std::string name, GpuPanel panel,
                               const std::vector<Expr>& outers)
    : name_(std::move(name)), panel_(std::move(panel)) {
  for (size_t i = 0; i < outers.size(); i += panel_.layout.outer_lanes) {
    lines_.push_back(panel_.Line(b, fmt::format("{}_line{}", name_, i), outers[i]));
  }
}

Fragment FragmentReader::Read(Builder& b, const Expr& k, int depth, bool may_pass_end) const {
  const VectorLayout& layout = panel_.layout;
  Fragment fragment(lines_.size() * layout.outer_lanes);
  for (int at = 0; at < depth; at += layout.depth_lanes) {
    for (size_t line = 0; line < lines_.size(); ++line) {
      const size_t first = line * layout.outer_lanes;
      const Expr vector = b.Let(fmt::format("{}{}", name_, first),
                                panel_.Vector(b, lines_[line], k + at, may_pass_end));
      for (int lane = 0; lane < layout.lanes(); ++lane) {
        fragment[first + lane % layout.outer_lanes].push_back(ir::Slice(vector, lane, 1));
      }
    }
  }
  return fragment;
}

VectorLayout StagedBlock::Layout() const {
  VectorLayout layout{source.outer_lanes, source.depth_lanes};
  if (source.runs_along_depth()) {
    layout.outer_stride = depth + (pad ? source.depth_lanes : 0);
    layout.depth_stride = 1;
  } else {
    layout.outer_stride = source.depth_lanes;
    layout.depth_stride = outers + (pad ? source.outer_lanes : 0);
  }
  return layout;
}

int64_t StagedBlock::Size() const {
  const VectorLayout layout = Layout();
  return source.runs_along_depth() ? outers * layout.outer_stride.fixed()
                                   : depth * layout.depth_stride.fixed();
}

}  // namespace tiletune
