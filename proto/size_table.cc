#include "proto/size_table.h"

namespace tiletune {

void TakeShapes(const PackagedModel& package, std::span<const Shape> shapes, SizeTable& table) {
  std::vector<const int64_t*> extents;
  for (const Shape& shape : shapes) extents.push_back(shape.data());
  Tables tables;
  OrThrow(TtTakeShapes(table.get(), tables.Add<TtPorts>(TtPortsOf(package, package.model.inputs)),
                       extents.data()));
}

void FindShape(const fb::PortT& port, const SizeTable& table, Shape& shape) {
  for (size_t axis = 0; axis < port.sizes.size(); ++axis)
    shape[axis] = std::clamp<int64_t>(table[port.sizes[axis]], 0, port.shape[axis]);
}

}  // namespace tiletune
