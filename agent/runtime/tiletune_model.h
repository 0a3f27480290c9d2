/* Runs a model that is open.
 *
 * A model or a context is run by one thread at a time: a call that finds it in use fails. So does
 * one in a forked child, if it is on a GPU. The functions that can fail return 0, or a pointer that
 * is not NULL, on success. */
#ifndef TILETUNE_MODEL_H
#define TILETUNE_MODEL_H

#include <stddef.h>
#include <stdint.h>

#include "tiletune_pool.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tiletune_model tiletune_model;

/* An input or an output. Its elements are row-major. */
typedef struct {
  const char* name;
  /* As NumPy has it: "float32", "int64", "bool". */
  const char* type;
  int rank;
  const int64_t* shape;
  size_t bytes;
  /* Empty if it has none. */
  const char* description;
  /* For each axis: NULL if it is fixed, its dimension's name, or "" if the model computes it. */
  const char* const* dims;
} tiletune_tensor;

/* Takes NULL too. */
void tiletune_model_close(tiletune_model* model);

/* How many there are, and each of them. An index that is out of range gives NULL. A dimension
 * that each run gives is shown at its upper bound. */
int tiletune_model_inputs(const tiletune_model* model);
int tiletune_model_outputs(const tiletune_model* model);
const tiletune_tensor* tiletune_model_input(const tiletune_model* model, int index);
const tiletune_tensor* tiletune_model_output(const tiletune_model* model, int index);

/* The size of pool that it was compiled for. Any other gives the same results. */
int tiletune_model_threads(const tiletune_model* model);

/* What the build that was loaded was compiled for, and the model's description, which may be
 * empty. */
const char* tiletune_model_device(const tiletune_model* model);
const char* tiletune_model_description(const tiletune_model* model);

/* Why other builds were passed over, as a GPU's is where there is no Vulkan. It may be empty. */
const char* tiletune_model_fallback_reason(const tiletune_model* model);

/* Takes a pointer for each input and each output, aligned to its element. No output may overlap
 * another tensor. A NULL pool runs it all on the calling thread. On a CPU it allocates no memory,
 * unless it fails, as it does when an index is out of range. A model whose shapes change from run
 * to run needs a context. */
int tiletune_model_run(tiletune_model* model, const void* const* inputs, void* const* outputs,
                       tiletune_pool* pool);

/* A model with a Loop may never end. After this, a run fails if a loop is still going round so many
 * seconds after its start. There is no limit at first. */
int tiletune_model_limit_time(tiletune_model* model, double seconds);

/* A dimension that was given bounds when the model was compiled. */
typedef struct {
  const char* name;
  int64_t min;
  int64_t max;
} tiletune_dimension;

/* The one that is this axis of an input. NULL if the axis is fixed, or there is none. */
const tiletune_dimension* tiletune_model_dimension(const tiletune_model* model, int input,
                                                   int axis);

/* Contexts. Those of one model share its weights. Each has its own arena, shapes and state, so they
 * can run on different threads at once. A call that fails leaves the state as it was. */

typedef struct tiletune_context tiletune_context;

/* Any thread may call this at any time. The model may be closed before its contexts are. */
tiletune_context* tiletune_context_create(const tiletune_model* model);

/* Takes NULL too. */
void tiletune_context_destroy(tiletune_context* context);

/* Takes the extents of each input, or NULL for one that keeps its shape. They hold until they are
 * set again, and are at first the largest. It fails, and names the dimension, if an extent is out
 * of its bounds, or if two inputs, or an input and the state, disagree on one. */
int tiletune_context_set_shapes(tiletune_context* context, const int64_t* const* shapes);

/* With the shapes that have been set. What they point to lasts as long as the context. */
const tiletune_tensor* tiletune_context_input(const tiletune_context* context, int index);

/* After tiletune_context_set_shapes, with the bytes that each run of those shapes needs: an extent
 * that the data or the state decides is then at its upper bound. After a run, with the shape and
 * the bytes that it gave, which may be too few for the next. */
const tiletune_tensor* tiletune_context_output(const tiletune_context* context, int index);

/* As tiletune_model_run. A tensor with no elements may be NULL. */
int tiletune_context_run(tiletune_context* context, const void* const* inputs, void* const* outputs,
                         tiletune_pool* pool);

/* Makes the state what it was at first. */
int tiletune_context_reset(tiletune_context* context);

/* Cuts a state that grows, such as a cache of keys and values, back to so many positions. */
int tiletune_context_truncate(tiletune_context* context, int64_t length);

/* As tiletune_model_limit_time. */
int tiletune_context_limit_time(tiletune_context* context, double seconds);

/* Why the calling thread's latest failed call failed. */
const char* tiletune_error(void);

/* Whether that was for what the call was given, and not for a fault of the device or its driver. */
int tiletune_error_is_input(void);

#ifdef __cplusplus
}
#endif

#endif /* TILETUNE_MODEL_H */
