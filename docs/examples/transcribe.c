/* Transcribes 30 seconds with Whisper, from its features to its tokens. The input is the log-mel
 * spectrogram from your audio library, as floats. The arguments after the packages are the token
 * that ends a text, and the prompt; these are for English.
 *
 *   cc docs/examples/transcribe.c -Ibuild/include -Lbuild/lib -ltiletune_runtime \
 *       -Wl,-rpath,build/lib
 *   ./a.out encoder.ttpkg decoder.ttpkg 50257 50258 50259 50359 50363 <features.bin
 *
 * docs/tutorials/language.md makes the packages.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <tiletune_runtime.h>

enum { kFirstOfPrompt = 4, kMaxPrompt = 8, kMaxTokens = 224 };

static void require(int holds) {
  if (holds) return;
  fprintf(stderr, "%s\n", tiletune_error());
  exit(1);
}

static float* encode(tiletune_model* encoder, tiletune_pool* pool) {
  const size_t bytes = tiletune_model_input(encoder, 0)->bytes;
  float* features = malloc(bytes);
  float* audio = malloc(tiletune_model_output(encoder, 0)->bytes);
  if (features == NULL || fread(features, 1, bytes, stdin) != bytes) {
    fprintf(stderr, "give %zu bytes of features\n", bytes);
    exit(2);
  }
  require(tiletune_model_run(encoder, (const void*[]){features}, (void*[]){audio}, pool) == 0);
  free(features);
  return audio;
}

/* The first run fills the caches from the audio, and each later one adds a token. */
static void decode(tiletune_model* decoder, tiletune_pool* pool, const float* audio,
                   int64_t* tokens, int64_t length, int64_t end) {
  tiletune_context* context = tiletune_context_create(decoder);
  require(context != NULL);
  float* logits = malloc(tiletune_model_output(decoder, 0)->bytes);
  for (int count = 0; count < kMaxTokens; ++count, length = 1) {
    const bool uses_cache = count > 0;
    require(tiletune_context_set_shapes(
                context, (const int64_t*[]){(int64_t[]){1, length}, NULL, NULL}) == 0);
    require(tiletune_context_run(context, (const void*[]){tokens, audio, &uses_cache},
                                 (void*[]){logits}, pool) == 0);
    const int64_t* shape = tiletune_context_output(context, 0)->shape;
    const float* last = logits + (shape[1] - 1) * shape[2];
    tokens[0] = 0;
    for (int64_t i = 1; i < shape[2]; ++i) tokens[0] = last[i] > last[tokens[0]] ? i : tokens[0];
    if (tokens[0] == end) break;
    printf("%lld ", (long long)tokens[0]);
  }
  printf("\n");
  free(logits);
  tiletune_context_destroy(context);
}

int main(int argc, char** argv) {
  if (argc <= kFirstOfPrompt || argc > kFirstOfPrompt + kMaxPrompt)
    return fprintf(stderr, "usage: %s ENCODER DECODER END PROMPT...\n", argv[0]), 2;
  tiletune_model* encoder = tiletune_model_open(argv[1], NULL);
  require(encoder != NULL);
  tiletune_model* decoder = tiletune_model_open(argv[2], NULL);
  require(decoder != NULL);
  tiletune_pool* pool = tiletune_pool_create(tiletune_model_threads(encoder), NULL);
  int64_t tokens[kMaxPrompt];
  for (int i = kFirstOfPrompt; i < argc; ++i) tokens[i - kFirstOfPrompt] = atoll(argv[i]);

  float* audio = encode(encoder, pool);
  decode(decoder, pool, audio, tokens, argc - kFirstOfPrompt, atoll(argv[3]));
  free(audio);
  tiletune_pool_destroy(pool);
  tiletune_model_close(decoder);
  tiletune_model_close(encoder);
  return 0;
}
