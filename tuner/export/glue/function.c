/* The code around the kernels of one exported function. It is compiled to bitcode with tiletune. An
 * export fills in the table, and the optimiser leaves only what that one needs. */

#include <stdatomic.h>

#include "agent/runtime/tiletune_pool.h"
#include "common/any_core.h"

/* function_object.cc writes these. Every field is as wide as a pointer. */
typedef uintptr_t Word;

typedef struct {
  Word argument;
  Word offset;
  /* How far it moves with each row, in a function that takes m. */
  Word row_bytes;
} Binding;

typedef struct {
  tiletune_kernel* kernel;
  Word items;
  Word slots;
  /* Then its kernel is given the number of rows, as one more binding. */
  Word is_open;
  Word binding_count;
  const Binding* bindings;
} Step;

typedef struct {
  /* Those that it serves. */
  Word fewest_rows;
  Word most_rows;
  Word step_count;
  const Step* steps;
} Program;

typedef struct {
  const char* name;
  /* Of its instruction set. That of rank 0 runs anywhere. */
  Word rank;
  Word features[kFeatureWords];
  Word is_for_little_cores;
  const Word* core_ids;
  Word weight_bytes;
  Word workspace_bytes;
  Program packing;
  /* The first that serves a number of rows is the one for it. The last serves the most. */
  Word program_count;
  const Program* programs;
} Variant;

extern const struct {
  /* The arguments are m, if it takes that; the operands; the workspace; and the pool. */
  Word takes_m;
  Word argument_count;
  /* The best instruction set first, and for each the little cores last. */
  Word variant_count;
  const Variant* variants;
  const Word* little_core_ids;
  /* Those that stop at ARMv8.0. */
  const Word* early_core_ids;
} kTable;

enum { kMaxBindings = 16 };

static bool CanRun(const Variant* variant) {
  if (variant->rank == 0) return true;
  /* Some kernels advertise what the core that they booted on has, whatever the others lack. */
  if (kTable.early_core_ids[0] != 0 && AnyCore(kTable.early_core_ids, true)) return false;
  Word had[kFeatureWords] = {0};
  ReadFeatureWords(had);
  for (int i = 0; i < kFeatureWords; ++i) {
    if ((variant->features[i] & ~had[i]) != 0) return false;
  }
  return true;
}

/* The best instruction set that the processor has comes first. Among the variants for that, it is
 * the first whose type of core this thread may run on, or else the first of all. Nearly every phone
 * has the same little cores, so their variants are only for a thread that has no other. */
static const Variant* Choose(void) {
  const Variant* first = kTable.variants;
  while (first + 1 < kTable.variants + kTable.variant_count && !CanRun(first)) ++first;
  const Variant* end = first;
  while (end < kTable.variants + kTable.variant_count && end->rank == first->rank) ++end;
  const Variant* little = first;
  while (little < end && !little->is_for_little_cores) ++little;

  if (first < little && little < end) {
    const bool has_only_little =
        AnyCore(kTable.little_core_ids, true) && !AnyCore(kTable.little_core_ids, false);
    *(has_only_little ? &first : &end) = little;
  }
  for (const Variant* variant = first; end - first > 1 && variant < end; ++variant) {
    if (AnyCore(variant->core_ids, true)) return variant;
  }
  return first;
}

/* Threads on unlike cores may race to choose. All must agree, as a packed weight is one variant's.
 */
static const Variant* Chosen(void) {
  static const Variant* _Atomic chosen;
  if (kTable.variant_count == 1) return kTable.variants;
  const Variant* known = atomic_load_explicit(&chosen, memory_order_relaxed);
  if (known == NULL) atomic_compare_exchange_strong(&chosen, &known, Choose());
  return atomic_load_explicit(&chosen, memory_order_relaxed);
}

/* A pool starts with a pointer to its run function, so this imports none. */
static inline int RunStep(const Step* step, void* const* bindings, tiletune_pool* pool) {
  if (step->items > 1 && pool != NULL) {
    __typeof__(tiletune_pool_run)* run = *(__typeof__(tiletune_pool_run)**)pool;
    return run(pool, step->kernel, bindings, (int32_t)step->items, (int32_t)step->slots);
  }
  int status = 0;
  for (Word item = 0; item < step->items && status == 0; ++item)
    status = step->kernel(bindings, (intptr_t)item, 0);
  return status;
}

__attribute__((always_inline)) static inline int Run(const Program* program, void* const* arguments,
                                                     Word row, int32_t rows, tiletune_pool* pool) {
  int status = 0;
  for (Word s = 0; s < program->step_count; ++s) {
    const Step* step = &program->steps[s];
    void* bindings[kMaxBindings];
    for (Word i = 0; i < step->binding_count; ++i) {
      const Binding* binding = &step->bindings[i];
      bindings[i] =
          (char*)arguments[binding->argument] + binding->offset + row * binding->row_bytes;
    }
    if (step->is_open) bindings[step->binding_count] = &rows;
    status |= RunStep(step, bindings, pool);
  }
  return status;
}

/* This search and the one for a variant are unrolled, so that the tables become constants. */
__attribute__((always_inline)) static inline int RunVariant(const Variant* variant,
                                                            void* const* arguments) {
  tiletune_pool* pool = arguments[kTable.argument_count - 1];
  if (variant->workspace_bytes > 0 && arguments[kTable.argument_count - 2] == NULL) return 1;
  if (!kTable.takes_m) return Run(variant->programs, arguments, 0, 0, pool);
  const Word m = *(const size_t*)arguments[0];
  int status = m > PTRDIFF_MAX;
  const Word most = variant->programs[variant->program_count - 1].most_rows;
  for (Word row = 0; row < m && status == 0; row += most) {
    const Word rows = m - row < most ? m - row : most;
    bool is_done = false;
#pragma clang loop unroll(full)
    for (Word i = 0; i < variant->program_count; ++i) {
      const Program* program = &variant->programs[i];
      if (is_done || rows < program->fewest_rows || rows > program->most_rows) continue;
      status = Run(program, arguments, row, (int32_t)rows, pool);
      is_done = true;
    }
  }
  return status;
}

/* What follows is exported, under the names in the library's header. */

int Supported(void) {
  bool can_run = false;
  for (Word i = 0; i < kTable.variant_count; ++i) can_run |= CanRun(&kTable.variants[i]);
  return can_run;
}

const char* VariantName(void) { return Chosen()->name; }
size_t WeightBytes(void) { return Chosen()->weight_bytes; }
size_t WorkspaceBytes(void) { return Chosen()->workspace_bytes; }

/* The arguments are the inputs that are packed, and the place for the result. */
void PackWeight(void* const* arguments) { Run(&Chosen()->packing, arguments, 0, 0, NULL); }

/* An argument that is a number is given by its address. */
int Call(void* const* arguments) {
  const Word chosen = (Word)(Chosen() - kTable.variants);
  int status = 0;
#pragma clang loop unroll(full)
  for (Word i = 0; i < kTable.variant_count; ++i) {
    if (i == chosen) status = RunVariant(&kTable.variants[i], arguments);
  }
  return status;
}
