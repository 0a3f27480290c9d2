/* Runs an exported layer on a GPU, and checks it against three loops.
 *
 *   tiletune export packed_dense:m=8,n=96,k=80,epilogue=bias --device vulkan --name layer -o layer
 *   cc docs/examples/vulkan.c -Ibuild/include -Lbuild/lib -ltiletune_runtime -Wl,-rpath,build/lib
 *   ./a.out layer/layer.ttpkg
 */
#include <stdio.h>
#include <stdlib.h>
#include <tiletune_runtime.h>

enum { M = 8, N = 96, K = 80 };

static float data[M][K], weight[N][K], bias[N], out[M][N];

static void require(int holds, const char* otherwise) {
  if (holds) return;
  fprintf(stderr, "%s\n", otherwise);
  exit(1);
}

static void check(int status) { require(status == 0, tiletune_error()); }

static tiletune_program* open_package(const char* path) {
  static char bytes[1 << 20];
  FILE* file = fopen(path, "rb");
  require(file != NULL, "cannot open the package");
  const size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  tiletune_program* program = tiletune_open(bytes, size, NULL, 0);
  require(program != NULL, tiletune_error());
  return program;
}

/* Small integers, whose sums are exact in any order. */
static void fill(float* values, int count) {
  for (int i = 0; i < count; ++i) values[i] = (float)(rand() % 9 - 4);
}

static int is_right(void) {
  for (int i = 0; i < M; ++i) {
    for (int j = 0; j < N; ++j) {
      float sum = bias[j];
      for (int k = 0; k < K; ++k) sum += data[i][k] * weight[j][k];
      if (out[i][j] != sum) return 0;
    }
  }
  return 1;
}

int main(int argc, char** argv) {
  require(argc == 2, "usage: vulkan PACKAGE");
  tiletune_program* layer = open_package(argv[1]);

  /* These stay on the GPU, where the first run packs the weight. */
  fill(&weight[0][0], N * K);
  fill(bias, N);
  check(tiletune_write(layer, "weight", weight, sizeof weight));
  check(tiletune_write(layer, "bias", bias, sizeof bias));

  for (int frame = 0; frame < 3; ++frame) {
    fill(&data[0][0], M * K);
    check(tiletune_write(layer, "data", data, sizeof data));
    check(tiletune_run(layer));
    check(tiletune_read(layer, "out", out, sizeof out));
    require(is_right(), "the result is wrong");
  }
  tiletune_close(layer);
  puts("3 frames, all right");
  return 0;
}
