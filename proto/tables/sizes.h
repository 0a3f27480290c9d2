/* The values of a program's symbols, and of the sizes that follow from them. A function that fails
 * names the dimension, and changes nothing. Only the first allocates. */
#ifndef TILETUNE_SIZES_H
#define TILETUNE_SIZES_H

#include "proto/tables/tables.h"

TT_BEGIN_C

typedef struct {
  const TtFormulas* formulas;
  int64_t* symbols;
  int64_t* sizes;
  /* Whether the state is from a run, and so has sizes of its own. */
  bool has_run;
} TtSizes;

bool TtMakeSizes(TtSizes* sizes, const TtFormulas* formulas);
void TtFreeSizes(TtSizes* sizes);

/* For a size that may be -1, which means all. */
static inline int64_t TtCountOf(const TtSizes* sizes, TtWord size, int64_t all) {
  if (size < 0 || sizes->sizes[size] > all) return all;
  return sizes->sizes[size] < 0 ? 0 : sizes->sizes[size];
}

/* Returns false, with no message, if the value is out of the symbol's bounds. */
bool TtSetSymbol(TtSizes* sizes, TtWord symbol, int64_t value);

/* Whether a caller may give the value, and whether the state is still within its bounds. */
bool TtCheckGiven(const TtSizes* sizes, TtWord symbol, int64_t value);
bool TtCheckState(const TtSizes* sizes);

/* Gives the symbols the values that these shapes of the inputs have for them. */
bool TtTakeShapes(TtSizes* sizes, const TtPorts* inputs, const int64_t* const* shapes);

/* After a run that has ended well. */
void TtAdvanceSizes(TtSizes* sizes);
void TtResetSizes(TtSizes* sizes);

/* Fails unless the state is only caches of one length, which is at least this. */
bool TtCutBack(TtSizes* sizes, int64_t length);

TT_END_C
#endif
