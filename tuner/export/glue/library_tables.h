/* What model_library.cc writes into a model's library, beyond the builds. */
#ifndef TILETUNE_LIBRARY_TABLES_H
#define TILETUNE_LIBRARY_TABLES_H

#include "proto/tables/tables.h"

/* The file of weights starts with so many bytes of text that stand for all the rest. */
enum { kTtStampBytes = 64 };

/* An input is these bytes over and over. */
typedef struct {
  TtWord bytes;
  const char* at;
} TtPattern;

/* Every `stride`th of an output's elements. */
typedef struct {
  TtWord output;
  TtWord bytes;
  TtWord stride;
  TT_LIST(float) expected;
} TtSample;

/* A run whose result is known, from a state of zeros. */
typedef struct {
  TtWords symbols;
  TT_LIST(TtPattern) inputs;
  TT_LIST(TtSample) samples;
  /* Of the error's root mean square, beside the sample's own. */
  TtWord tolerance_percent;
} TtKnownRun;

typedef struct {
  const TtBuild* build;
  /* Of its program, in 32 digits. */
  const char* hash;
  /* NULL for a CPU's, and for a model that takes no made-up inputs. */
  const TtKnownRun* known_run;
} TtLibraryBuild;

typedef struct {
  const char* name;
  /* As JNI spells it. */
  const char* java_class;
  TtWord has_gpu_build;
  const char* stamp;
  TtWord weights_bytes;
  /* NULL if they are in a file. */
  const char* weights;
  TT_LIST(TtLibraryBuild) builds;
} TtLibrary;

#ifndef __cplusplus
extern const TtLibrary kTable;
#endif

#endif
