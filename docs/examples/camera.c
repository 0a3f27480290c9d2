/* Feeds one NV12 frame to a package that docs/tutorials/phone.md has made, and prints the best
 * score.
 *
 *   ./camera PACKAGE FRAME WIDTH HEIGHT
 */
#include <stdio.h>
#include <stdlib.h>
#include <tiletune_runtime.h>

static void require(int holds, const char* otherwise) {
  if (holds) return;
  fprintf(stderr, "%s\n", otherwise);
  exit(1);
}

/* A plane's buffer has room for the largest frame. A smaller one fills its start. */
static void* read_plane(FILE* file, const tiletune_tensor* plane, int rows, int stride) {
  const size_t bytes = (size_t)rows * (size_t)stride;
  require(bytes <= plane->bytes, "the frame is larger than the package takes");
  void* memory = calloc(plane->bytes, 1);
  require(memory != NULL && fread(memory, 1, bytes, file) == bytes, "the frame is cut short");
  return memory;
}

int main(int argc, char** argv) {
  require(argc == 5, "usage: camera PACKAGE FRAME WIDTH HEIGHT");
  tiletune_model* model = tiletune_model_open(argv[1], NULL);
  require(model != NULL, tiletune_error());
  require(tiletune_model_inputs(model) == 4 && tiletune_model_outputs(model) == 1,
          "the package must take a cropped NV12 frame, and give scores");
  tiletune_pool* pool = tiletune_pool_create(tiletune_model_threads(model), NULL);

  const int width = atoi(argv[3]);
  const int height = atoi(argv[4]);
  require(width > 0 && height > 0, "the width and the height must be positive");
  FILE* file = fopen(argv[2], "rb");
  require(file != NULL, "cannot open the frame");
  void* y = read_plane(file, tiletune_model_input(model, 0), height, width);
  void* uv = read_plane(file, tiletune_model_input(model, 1), (height + 1) / 2, width + width % 2);
  fclose(file);

  /* The largest square in the middle. A camera would give the stride too. */
  const int side = width < height ? width : height;
  const int32_t frame[] = {width, height, width};
  const int32_t region[] = {(width - side) / 2, (height - side) / 2, side, side};

  const size_t count = tiletune_model_output(model, 0)->bytes / sizeof(float);
  float* scores = calloc(count, sizeof(float));
  const void* inputs[] = {y, uv, frame, region};
  void* outputs[] = {scores};
  const int status = tiletune_model_run(model, inputs, outputs, pool);
  require(status == 0, tiletune_error());

  size_t best = 0;
  for (size_t i = 1; i < count; ++i) best = scores[i] > scores[best] ? i : best;
  printf("class %zu scores %.2f, on %s\n", best, (double)scores[best],
         tiletune_model_device(model));

  free(scores);
  free(uv);
  free(y);
  tiletune_pool_destroy(pool);
  tiletune_model_close(model);
  return 0;
}
