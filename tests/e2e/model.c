/* Runs a package that looks up rows of a table, with the indices on the command line, and
 * counts the allocations that a run makes. */
#include <stdio.h>
#include <stdlib.h>

#include "tiletune_runtime.h"

static int allocations;

#ifdef TILETUNE_SANITIZED
void __sanitizer_malloc_hook(const void* memory, size_t bytes) {
  (void)memory, (void)bytes;
  ++allocations;
}
#else
void* __libc_malloc(size_t bytes);

void* malloc(size_t bytes) {
  ++allocations;
  return __libc_malloc(bytes);
}
#endif

static int fail(void) {
  fprintf(stderr, "%s\n", tiletune_error());
  return 1;
}

int main(int argc, char** argv) {
  int64_t rows[3] = {0, 0, 0};
  float result[3] = {0, 0, 0};
  const void* inputs[] = {rows};
  void* outputs[] = {result};
  tiletune_model* model = tiletune_model_open(argv[1], NULL);
  if (!model) return fail();
  const tiletune_tensor* input = tiletune_model_input(model, 0);
  printf("%s is %s[%d]\n", input->name, input->type, (int)input->shape[0]);
  for (int i = 2; i < argc; ++i) rows[i - 2] = atoll(argv[i]);

  tiletune_pool* pool = tiletune_pool_create(2, NULL);
  tiletune_context* context =
      tiletune_model_dimension(model, 0, 0) ? tiletune_context_create(model) : NULL;
  const int64_t count = argc - 2;
  const int before = allocations;
  if (context ? tiletune_context_set_shapes(context, (const int64_t*[]){&count}) ||
                    tiletune_context_run(context, inputs, outputs, pool) ||
                    tiletune_context_reset(context)
              : tiletune_model_run(model, inputs, outputs, pool))
    return fail();
  printf("%g %g %g, with %d allocations\n", result[0], result[1], result[2], allocations - before);
  tiletune_context_destroy(context);
  tiletune_pool_destroy(pool);
  tiletune_model_close(model);
  return before > 0 ? 0 : 1;
}
