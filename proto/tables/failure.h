/* How C reports a failure: the function returns false or NULL, and leaves the cause here, where
 * each thread has its own. */
#ifndef TILETUNE_FAILURE_H
#define TILETUNE_FAILURE_H

#include "proto/tables/tables.h"

TT_BEGIN_C

enum { kTtMessageBytes = 2048 };

typedef enum {
  kTtBadInput,
  kTtDeviceFault,
  /* The driver's compiler turned a valid shader down. */
  kTtShaderRefused,
} TtCause;

/* Returns false. An argument may be the last message. */
bool TtFail(TtCause cause, const char* format, ...) __attribute__((format(printf, 2, 3)));

const char* TtLastMessage(void);
TtCause TtLastCause(void);

/* Adds a clause to a message of kTtMessageBytes. */
void TtAddClause(char* message, const char* format, ...) __attribute__((format(printf, 2, 3)));

/* Zeros for `count` things, or else a failure. */
void* TtAllocate(TtWord count, size_t bytes);
#define TT_ALLOCATE(pointer, count) (((pointer) = TtAllocate(count, sizeof *(pointer))) != NULL)

/* Such as "2.50 MiB". */
typedef struct {
  char text[16];
} TtAmount;
TtAmount TtSpellBytes(size_t bytes);

TT_END_C
#endif
