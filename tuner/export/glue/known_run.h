/* Phones' GPU drivers have faults that give wrong numbers, so each has to pass a test. */
#ifndef TILETUNE_KNOWN_RUN_H
#define TILETUNE_KNOWN_RUN_H

#include "agent/runtime/tiletune_model.h"
#include "tuner/export/glue/library_tables.h"

typedef enum { kTtUntested, kTtRight, kTtWrong } TtVerdict;

/* kTtUntested comes with a failure. */
TtVerdict TtRepeatKnownRun(const tiletune_model* model, const TtKnownRun* known);

#endif
