/* Runs the library `net` as an application would: run DEVICE CACHE WEIGHTS SHIFT STEPS. The first
 * three may be empty. With a shift, the weights are read to so many bytes past an aligned address.
 *
 * A tensor's file, as in.STEP.INDEX, is its extents as int64s and then its elements. */
#include <stdio.h>
#include <stdlib.h>

#include "net.h"

enum { kMaxTensors = 8 };

static void Expect(int holds) {
  if (holds) return;
  printf("%s: %s\n", net_error_is_input() ? "input" : "device", net_error());
  exit(1);
}

static char* ReadWhole(const char* path, size_t shift, size_t* bytes) {
  FILE* file = fopen(path, "rb");
  if (file == NULL) abort();
  fseek(file, 0, SEEK_END);
  *bytes = (size_t)ftell(file);
  rewind(file);
  char* room = malloc(*bytes + 128);
  room += 64 - (size_t)room % 64 + shift;
  if (fread(room, 1, *bytes, file) != *bytes) abort();
  fclose(file);
  return room;
}

static void RunStep(const net_model* model, net_context* context, tiletune_pool* pool, int step) {
  const int64_t* shapes[kMaxTensors];
  const void* inputs[kMaxTensors];
  void* outputs[kMaxTensors];
  char path[64];
  size_t bytes = 0;
  for (int i = 0; i < net_model_inputs(model); ++i) {
    snprintf(path, sizeof path, "in.%d.%d", step, i);
    shapes[i] = (const void*)ReadWhole(path, 0, &bytes);
    inputs[i] = shapes[i] + net_model_input(model, i)->rank;
  }
  Expect(net_context_set_shapes(context, shapes) == 0);
  for (int i = 0; i < net_model_outputs(model); ++i)
    outputs[i] = malloc(net_context_output(context, i)->bytes);
  Expect(net_context_run(context, inputs, outputs, pool) == 0);
  for (int i = 0; i < net_model_outputs(model); ++i) {
    const net_tensor* output = net_context_output(context, i);
    snprintf(path, sizeof path, "out.%d.%d", step, i);
    FILE* file = fopen(path, "wb");
    fwrite(output->shape, sizeof(int64_t), (size_t)output->rank, file);
    fwrite(outputs[i], 1, output->bytes, file);
    fclose(file);
  }
}

int main(int count, char** words) {
  if (count != 6) return 2;
  net_options options = {words[1], words[2], NULL, NULL, 0};
  const size_t shift = (size_t)atoi(words[4]);
  if (shift > 0) options.weights = ReadWhole(words[3], shift, &options.weights_bytes);
  if (shift == 0 && *words[3] != 0) options.weights_path = words[3];
  net_model* model = net_load(&options);
  Expect(model != NULL);
  printf("%s\n%s\n", net_model_device(model), net_model_fallback_reason(model));
  tiletune_pool* pool = tiletune_pool_create(net_model_threads(model), NULL);
  net_context* context = net_context_create(model);
  Expect(context != NULL);
  for (int step = 0; step < atoi(words[5]); ++step) RunStep(model, context, pool, step);
  net_model_close(model);
  net_context_destroy(context);
  tiletune_pool_destroy(pool);
  return 0;
}
