/* Runs what a .ttpkg file holds: compiled models, or exported kernels on a GPU. Link with
 * -ltiletune_runtime; Vulkan itself is loaded at run time, and only if it is needed. */
#ifndef TILETUNE_RUNTIME_H
#define TILETUNE_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#include "tiletune_model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Models. tiletune_model.h has all that can be done with one. */

/* Maps the file, and checks that it is whole, and loads the best build of the model that this
 * device can run. The file must not be written to while it is open. `name` may be NULL if it holds
 * one model. */
tiletune_model* tiletune_model_open(const char* path, const char* name);

/* The same for a file's bytes. If they are 64-byte aligned they are used where they lie, and must
 * outlive the model. Otherwise they are copied. */
tiletune_model* tiletune_model_open_memory(const void* package, size_t bytes, const char* name);

/* The same two, with only the builds for "cpu", or for "vulkan" or "vulkan:N". NULL allows any. */
tiletune_model* tiletune_model_open_on(const char* path, const char* name, const char* device);
tiletune_model* tiletune_model_open_memory_on(const void* package, size_t bytes, const char* name,
                                              const char* device);

/* Kernels on a GPU. A program is shared among threads as a model is, and fails as one does. */

typedef struct tiletune_program tiletune_program;

/* Compiles a program's shaders and allocates its buffers. `package` is the file's bytes, which are
 * not needed afterwards. `name` may be NULL if it holds one program. `gpu` is the N of vulkan:N, so
 * 0 is the likeliest. Returns NULL on failure. */
tiletune_program* tiletune_open(const void* package, size_t bytes, const char* name, int gpu);

/* Takes NULL too. */
void tiletune_close(tiletune_program* program);

/* The size of an input or an output, or 0 if there is none of that name. */
size_t tiletune_bytes(const tiletune_program* program, const char* buffer);

/* Copies a whole input to the GPU, where it stays from run to run. */
int tiletune_write(tiletune_program* program, const char* input, const void* from, size_t bytes);

/* Runs the program and waits for it. The first run after a constant weight was written packs it. */
int tiletune_run(tiletune_program* program);

/* Copies a whole output from the GPU. */
int tiletune_read(tiletune_program* program, const char* output, void* to, size_t bytes);

/* Such as "1.2.0". */
const char* tiletune_version(void);

#ifdef __cplusplus
}
#endif

#endif /* TILETUNE_RUNTIME_H */
