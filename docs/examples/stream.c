/* Feeds a model that has a cache: three rows at once, then one at a time. It then goes back, and
 * takes another path. The model's one input and one output are float32[rows][4].
 *
 *   tiletune model compile model.onnx --dim rows=1..8 --dim past=0..99 --state present=past \
 *       -o model.ttpkg
 *   cc docs/examples/stream.c -Ibuild/include -Lbuild/lib -ltiletune_runtime -Wl,-rpath,build/lib
 *   ./a.out model.ttpkg
 */
#include <stdio.h>
#include <stdlib.h>
#include <tiletune_runtime.h>

enum { kMostRows = 8, kWidth = 4 };

static void require(int holds) {
  if (holds) return;
  fprintf(stderr, "%s\n", tiletune_error());
  exit(1);
}

static void feed(tiletune_context* context, int64_t rows, float value) {
  float x[kMostRows * kWidth], y[kMostRows * kWidth];
  for (int i = 0; i < rows * kWidth; ++i) x[i] = value;
  const int64_t shape[] = {rows, kWidth};
  require(tiletune_context_set_shapes(context, (const int64_t*[]){shape}) == 0);
  require(tiletune_context_run(context, (const void*[]){x}, (void*[]){y}, NULL) == 0);
  printf("%d rows, starting with %g\n", (int)tiletune_context_output(context, 0)->shape[0], y[0]);
}

int main(int argc, char** argv) {
  tiletune_model* model = tiletune_model_open(argc > 1 ? argv[1] : "model.ttpkg", NULL);
  require(model != NULL);
  tiletune_context* context = tiletune_context_create(model);
  require(context != NULL);
  tiletune_model_close(model);

  feed(context, 3, 1);
  feed(context, 1, 10);
  require(tiletune_context_truncate(context, 3) == 0);
  feed(context, 1, 20);
  tiletune_context_destroy(context);
  return 0;
}
