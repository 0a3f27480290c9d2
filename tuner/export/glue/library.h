/* How a model's own library opens it. */
#ifndef TILETUNE_LIBRARY_H
#define TILETUNE_LIBRARY_H

#include "tiletune_model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* All that is not wanted is 0. */
typedef struct {
  /* Only the builds for "cpu", or for "vulkan" or "vulkan:N". */
  const char* device;
  /* A folder of the application's own, in which to keep a GPU's compiled shaders and the result of
   * its test. With none, each load compiles and tests them again. */
  const char* cache_folder;
  /* For a library that does not hold its weights: their file, or its bytes. These may lie at any
   * address, and must outlive the model. */
  const char* weights_path;
  const void* weights;
  size_t weights_bytes;
} tiletune_options;

/* Loads the best build that this device can run. A GPU's has to give a known result first, or else
 * the next is taken. `options` may be NULL. */
tiletune_model* tiletune_load(const tiletune_options* options);

#ifdef __cplusplus
}
#endif

#endif /* TILETUNE_LIBRARY_H */
