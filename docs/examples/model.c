/* Runs any compiled model on zeros, and lists its tensors.
 *
 *   tiletune model compile model.onnx -o model.ttpkg
 *   cc docs/examples/model.c -Ibuild/include -Lbuild/lib -ltiletune_runtime -Wl,-rpath,build/lib
 *   ./a.out model.ttpkg
 */
#include <stdio.h>
#include <stdlib.h>
#include <tiletune_runtime.h>

static void require(int holds, const char* otherwise) {
  if (holds) return;
  fprintf(stderr, "%s\n", otherwise);
  exit(1);
}

static void* allocate(const char* kind, const tiletune_tensor* tensor) {
  printf("%s %s: %s", kind, tensor->name, tensor->type);
  for (int axis = 0; axis < tensor->rank; ++axis) printf("[%ld]", (long)tensor->shape[axis]);
  putchar('\n');
  void* memory = calloc(tensor->bytes + 1, 1);
  require(memory != NULL, "out of memory");
  return memory;
}

int main(int argc, char** argv) {
  require(argc == 2, "usage: model PACKAGE");
  tiletune_model* model = tiletune_model_open(argv[1], NULL);
  require(model != NULL, tiletune_error());
  tiletune_pool* pool = tiletune_pool_create(tiletune_model_threads(model), NULL);

  const int input_count = tiletune_model_inputs(model);
  const int count = input_count + tiletune_model_outputs(model);
  void* tensors[count];
  for (int i = 0; i < count; ++i) {
    tensors[i] = i < input_count
                     ? allocate("input", tiletune_model_input(model, i))
                     : allocate("output", tiletune_model_output(model, i - input_count));
  }
  const int status =
      tiletune_model_run(model, (const void* const*)tensors, tensors + input_count, pool);
  require(status == 0, tiletune_error());
  puts("it has run");

  for (int i = 0; i < count; ++i) free(tensors[i]);
  tiletune_pool_destroy(pool);
  tiletune_model_close(model);
  return 0;
}
