/* A model's inputs or outputs, as the C API shows them. */
#ifndef TILETUNE_TENSORS_H
#define TILETUNE_TENSORS_H

#include "agent/runtime/tiletune_model.h"
#include "proto/tables/tables.h"

typedef struct {
  const TtPorts* ports;
  tiletune_tensor* at;
  /* By tensor. They never move. */
  int64_t** shapes;
  int64_t* extents;
  const char** dims;
} TtTensors;

/* With the largest shapes that they can have. */
bool TtMakeTensors(TtTensors* tensors, const TtPorts* ports);
void TtFreeTensors(TtTensors* tensors);

/* NULL for an index that is out of range. */
const tiletune_tensor* TtTensorAt(const TtTensors* tensors, int index);

/* After a change to their shapes. */
void TtCountBytes(const TtTensors* tensors);

#endif
