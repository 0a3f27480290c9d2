#include "agent/runtime/driver/tensors.h"

#include <stdlib.h>

#include "proto/tables/failure.h"

bool TtMakeTensors(TtTensors* tensors, const TtPorts* ports) {
  *tensors = (TtTensors){.ports = ports};
  TtWord axes = 0;
  TT_EACH (port, *ports) axes += port->axes.count;
  if (!TT_ALLOCATE(tensors->at, ports->count) || !TT_ALLOCATE(tensors->shapes, ports->count) ||
      !TT_ALLOCATE(tensors->extents, axes) || !TT_ALLOCATE(tensors->dims, axes))
    return false;
  int64_t* extents = tensors->extents;
  const char** dims = tensors->dims;
  for (TtWord i = 0; i < ports->count; ++i) {
    const TtPort* port = &ports->at[i];
    tensors->at[i] = (tiletune_tensor){.name = port->name,
                                       .type = port->type,
                                       .rank = (int)port->axes.count,
                                       .shape = tensors->shapes[i] = extents,
                                       .description = port->description,
                                       .dims = dims};
    TT_EACH (axis, port->axes) *extents++ = axis->extent, *dims++ = axis->name;
  }
  TtCountBytes(tensors);
  return true;
}

void TtFreeTensors(TtTensors* tensors) {
  free(tensors->at);
  free(tensors->shapes);
  free(tensors->extents);
  free(tensors->dims);
}

const tiletune_tensor* TtTensorAt(const TtTensors* tensors, int index) {
  return index >= 0 && index < tensors->ports->count ? &tensors->at[index] : NULL;
}

void TtCountBytes(const TtTensors* tensors) {
  for (TtWord i = 0; i < tensors->ports->count; ++i) {
    tiletune_tensor* tensor = &tensors->at[i];
    tensor->bytes = tensors->ports->at[i].element_bytes;
    for (int axis = 0; axis < tensor->rank; ++axis) tensor->bytes *= tensor->shape[axis];
  }
}
