/* A GPU's watchdog resets it when one submission runs too long, yet every submission costs a round
 * trip. Nothing tells a GPU's speed ahead, so the pacer starts with one workgroup, and from then on
 * fills each submission to a limit by what the earlier ones took.
 *
 * A time is shared among the steps in a submission, which is too rough for a user's tight limit.
 * Then each step first runs alone, and is never afterwards thought faster than it was there. */
#ifndef TILETUNE_PACER_H
#define TILETUNE_PACER_H

#include "proto/tables/tables.h"

TT_BEGIN_C

/* Well short of the half second that the strictest drivers allow. */
#define TT_SUBMISSION_SECONDS 0.05

enum { kTtMaxDispatches = 1024 };

/* Some items of one pass of one step. Each pass must wait for the one before it. */
typedef struct {
  TtWord step;
  uint32_t pass;
  uint32_t first_item;
  uint32_t items;
} TtDispatch;

/* Runs the dispatches, and returns the seconds that it waited, or less than 0 if it fails. */
typedef double TtSubmitDispatches(void* context, const TtDispatch* dispatches, int count);

typedef struct TtPacer TtPacer;

/* `limit_seconds` is one that the user has set, or 0. Release it with free. */
TtPacer* TtMakePacer(TtWord steps, uint32_t max_items_in_dispatch, double limit_seconds);

/* At first a step has none. An item's time grows no faster than `scale`, which is at least 1. */
void TtSetWork(TtPacer* pacer, TtWord step, uint32_t items, uint32_t passes, double scale);

/* The steps from `first` up to `end`, so many times. */
bool TtPace(TtPacer* pacer, TtWord first, TtWord end, int64_t calls, TtSubmitDispatches* submit,
            void* context);

TT_END_C
#endif
