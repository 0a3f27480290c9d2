/* A program and a model as C sees them. program.fbs and package.fbs say what the fields mean, and
 * proto/table_writer.cc fills them in. Each is as wide as a pointer. */
#ifndef TILETUNE_TABLES_H
#define TILETUNE_TABLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TT_BEGIN_C extern "C" {
#define TT_END_C }
#else
#define TT_BEGIN_C
#define TT_END_C
#endif

typedef intptr_t TtWord;

#define TT_LIST(type) \
  struct {            \
    TtWord count;     \
    const type* at;   \
  }
#define TT_EACH(name, list) \
  for (__typeof__(*(list).at)* name = (list).at; name < (list).at + (list).count; ++name)

typedef TT_LIST(TtWord) TtWords;

typedef struct {
  const char* name;
  TtWord low;
  TtWord high;
  TtWord first;
  TtWord next;
  TtWord is_length;
} TtSymbol;

enum { kTtConstantSize, kTtSymbolSize, kTtSum, kTtProduct, kTtQuotient, kTtMin, kTtMax };

/* Of a constant, `a` has the low 32 bits and `b` the rest. */
typedef struct {
  TtWord op;
  TtWord a;
  TtWord b;
} TtSize;

typedef struct {
  TtWord read;
  TtWord written;
} TtCarry;

/* All that changes from run to run. */
typedef struct {
  TT_LIST(TtSymbol) symbols;
  TT_LIST(TtSize) sizes;
  TT_LIST(TtCarry) carries;
} TtFormulas;

enum { kTtInput, kTtOutput, kTtConstant, kTtScratch, kTtState };

typedef struct {
  TtWord role;
  TtWord bytes;
  TtWord on_gpu;
  /* Of a model's constant: where it lies among the weights. */
  TtWord offset;
} TtBuffer;

typedef struct {
  const char* name;
  /* NULL for one that no step uses. */
  const void* image;
  TtWord bytes;
} TtKernel;

typedef struct {
  TtWord buffer;
  TtWord offset;
  /* 0 for all that follows. */
  TtWord span;
} TtBinding;

enum { kTtCpu, kTtGpu, kTtCopy, kTtMove, kTtJumpIf, kTtJumpUnless, kTtMeasure };

typedef struct {
  TtWord engine;
  TtWord kernel;
  TtWord items;
  TtWord slots;
  TtWord passes;
  TtWord is_setup;
  TtWord target;
  TtWord count;
  TT_LIST(TtBinding) bindings;
  TtWords symbols;
  TtWords workgroups;
} TtStep;

typedef struct {
  TtFormulas formulas;
  TT_LIST(TtBuffer) buffers;
  TT_LIST(TtKernel) kernels;
  TT_LIST(TtStep) steps;
  TtWord submit_nanoseconds;
} TtProgram;

/* The statuses of a run that no kernel gives. The last is less the symbol's number. */
enum { kTtNoSuchRow = -1, kTtOutOfTime = -2, kTtGpuFailed = -4, kTtOutOfBounds = -16 };

typedef struct {
  /* The most that it can be. */
  TtWord extent;
  /* -1 where there is none. */
  TtWord size;
  TtWord symbol;
  /* Whether the inputs' shapes are all that it hangs on. */
  TtWord is_foreseen;
  /* As tiletune_tensor has it. */
  const char* name;
} TtAxis;

typedef struct {
  const char* name;
  const char* description;
  const char* type;
  TtWord element_bytes;
  TtWord buffer;
  TT_LIST(TtAxis) axes;
} TtPort;

typedef TT_LIST(TtPort) TtPorts;

typedef struct {
  TtWord status;
  const char* meaning;
} TtFault;

typedef struct {
  const char* name;
  /* Among those of ReadFeatureWords. The word is -1 for a feature that is not known. */
  TtWord word;
  TtWord bit;
} TtFeature;

/* The most that any step asks of a GPU. */
typedef struct {
  TT_LIST(TtFeature) features;
  TtWord threads;
  TtWord shared_bytes;
  TtWord buffers;
  TtWord buffer_bytes;
  /* Every bit that is set in any binding's offset. */
  TtWord offset_bits;
} TtGpuNeeds;

/* What a build of a model was made for. Lists of cores' ids end in 0. */
typedef struct {
  const char* device;
  const char* arch;
  TT_LIST(TtFeature) features;
  TtWord threads;
  const uintptr_t* core_ids;
  /* All the little cores, if it is for those. */
  const uintptr_t* little_core_ids;
  /* Those that cannot run it, whatever the system says that they have. */
  const uintptr_t* barred_core_ids;
  /* NULL if it uses none. */
  const char* gpu_name;
  TtGpuNeeds gpu;
} TtTarget;

typedef struct {
  const TtTarget* target;
  const TtProgram* program;
  const char* description;
  TtPorts inputs;
  TtPorts outputs;
  TT_LIST(TtFault) faults;
} TtBuild;

#endif
