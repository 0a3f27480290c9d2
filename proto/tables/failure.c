#include "proto/tables/failure.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  TtCause cause;
  char message[kTtMessageBytes];
} LastFailure;

/* Not _Thread_local, which Android has only from version 10 on. */
static pthread_key_t failure_key;
static bool has_failure_key;

static void MakeFailureKey(void) { has_failure_key = pthread_key_create(&failure_key, free) == 0; }

/* NULL if there is no memory for it. */
static LastFailure* OwnFailure(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, MakeFailureKey);
  if (!has_failure_key) return NULL;
  LastFailure* own = pthread_getspecific(failure_key);
  if (own != NULL) return own;
  own = calloc(1, sizeof *own);
  if (own == NULL) return NULL;
  own->cause = kTtDeviceFault;
  if (pthread_setspecific(failure_key, own) == 0) return own;
  free(own);
  return NULL;
}

bool TtFail(TtCause cause, const char* format, ...) {
  LastFailure made = {.cause = cause};
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(made.message, sizeof made.message, format, arguments);
  va_end(arguments);
  LastFailure* own = OwnFailure();
  if (own != NULL) *own = made;
  return false;
}

const char* TtLastMessage(void) {
  const LastFailure* own = OwnFailure();
  return own != NULL ? own->message : "the machine is out of memory";
}

TtCause TtLastCause(void) {
  const LastFailure* own = OwnFailure();
  return own != NULL ? own->cause : kTtDeviceFault;
}

void TtAddClause(char* message, const char* format, ...) {
  size_t length = strlen(message);
  if (length > 0) snprintf(message + length, kTtMessageBytes - length, "; ");
  length = strlen(message);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message + length, kTtMessageBytes - length, format, arguments);
  va_end(arguments);
}

void* TtAllocate(TtWord count, size_t bytes) {
  void* memory = calloc(count > 0 ? (size_t)count : 1, bytes);
  if (memory == NULL) TtFail(kTtDeviceFault, "the machine is out of memory");
  return memory;
}

TtAmount TtSpellBytes(size_t bytes) {
  static const char kUnits[][4] = {"KiB", "MiB", "GiB", "TiB"};
  double amount = (double)bytes / 1024;
  int unit = 0;
  for (; amount >= 1024 && unit < 3; ++unit) amount /= 1024;
  TtAmount spelled;
  snprintf(spelled.text, sizeof spelled.text, "%.2f %.3s", amount, kUnits[unit]);
  return spelled;
}
