/* A chat in tokens, for a decoder from onnxruntime-genai's builder whose logits are floats. Each
 * line of input is a turn, as your tokenizer's numbers. The reply streams out, up to the token END.
 *
 *   cc docs/examples/chat.c -Ibuild/include -Lbuild/lib -ltiletune_runtime -Wl,-rpath,build/lib
 *   echo 1 4093 198 19556 2 198 1 520 9531 198 | ./a.out smol.ttpkg 2
 *
 * docs/tutorials/language.md makes the package.
 */
#include <stdio.h>
#include <stdlib.h>
#include <tiletune_runtime.h>

enum { kMaxReplyTokens = 400 };

typedef struct {
  tiletune_context* context;
  tiletune_pool* pool;
  /* The most tokens that one run takes, and those that wait for the next. */
  int64_t chunk;
  int64_t waiting;
  int64_t* tokens;
  int64_t cached;
  int64_t* mask;
  float* logits;
} Chat;

static void require(int holds) {
  if (holds) return;
  fprintf(stderr, "%s\n", tiletune_error());
  exit(1);
}

static Chat open_chat(const char* package) {
  tiletune_model* model = tiletune_model_open(package, NULL);
  require(model != NULL);
  const int64_t chunk = tiletune_model_input(model, 0)->shape[1];
  const int64_t room = tiletune_model_input(model, 1)->shape[1];
  const Chat chat = {.context = tiletune_context_create(model),
                     .pool = tiletune_pool_create(tiletune_model_threads(model), NULL),
                     .chunk = chunk,
                     .tokens = malloc(chunk * sizeof(int64_t)),
                     .mask = malloc(room * sizeof(int64_t)),
                     .logits = malloc(tiletune_model_output(model, 0)->bytes)};
  require(chat.context != NULL && chat.tokens != NULL && chat.mask != NULL && chat.logits != NULL);
  for (int64_t i = 0; i < room; ++i) chat.mask[i] = 1;
  tiletune_model_close(model);
  return chat;
}

/* Runs the tokens that wait, and returns the likeliest next one. It fails if the cache is full. */
static int64_t predict(Chat* chat) {
  const int64_t tokens[] = {1, chat->waiting}, mask[] = {1, chat->cached + chat->waiting};
  require(tiletune_context_set_shapes(chat->context, (const int64_t*[]){tokens, mask}) == 0);
  require(tiletune_context_run(chat->context, (const void*[]){chat->tokens, chat->mask},
                               (void*[]){chat->logits}, chat->pool) == 0);
  chat->cached += chat->waiting;
  chat->waiting = 0;
  const int64_t* shape = tiletune_context_output(chat->context, 0)->shape;
  const float* last = chat->logits + (shape[1] - 1) * shape[2];
  int64_t best = 0;
  for (int64_t i = 1; i < shape[2]; ++i) best = last[i] > last[best] ? i : best;
  return best;
}

static void add(Chat* chat, int64_t token) {
  if (chat->waiting == chat->chunk) predict(chat);
  chat->tokens[chat->waiting++] = token;
}

static void reply(Chat* chat, int64_t end) {
  for (int count = 0; count < kMaxReplyTokens; ++count) {
    const int64_t token = predict(chat);
    add(chat, token);
    if (token == end) break;
    printf("%lld ", (long long)token);
    fflush(stdout);
  }
  printf("\n");
}

int main(int argc, char** argv) {
  if (argc != 3) return fprintf(stderr, "usage: %s PACKAGE END\n", argv[0]), 2;
  Chat chat = open_chat(argv[1]);
  for (long long token = 0; scanf("%lld%*[ ]", &token) == 1;) {
    add(&chat, token);
    const int next = ungetc(getchar(), stdin);
    if (next == '\n' || next == EOF) reply(&chat, atoll(argv[2]));
  }
  tiletune_context_destroy(chat.context);
  tiletune_pool_destroy(chat.pool);
  free(chat.tokens);
  free(chat.mask);
  free(chat.logits);
  return 0;
}
