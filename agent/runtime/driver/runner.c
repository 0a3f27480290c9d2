#include "agent/runtime/driver/runner.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "proto/tables/failure.h"

/* A kernel's arguments. They stay as they are from run to run, and so in the threads' caches. */
struct TtCall {
  tiletune_kernel* kernel;
  void** bindings;
  int32_t* symbols;
};

bool TtMakeRunner(TtRunner* runner, const TtProgram* program, TtSizes* sizes) {
  *runner = (TtRunner){.program = program, .sizes = sizes, .has_moved = true};
  size_t words = 0;
  TT_EACH (step, program->steps) words += step->bindings.count + 1 + step->symbols.count;
  runner->calls = TtAllocate(1, program->steps.count * sizeof(TtCall) + words * sizeof(void*) + 1);
  if (runner->calls == NULL || !TT_ALLOCATE(runner->addresses, program->buffers.count))
    return false;

  TtCall* call = runner->calls;
  void** room = (void**)(call + program->steps.count);
  TT_EACH (step, program->steps) {
    if (step->engine == kTtCpu)
      call->kernel = (tiletune_kernel*)program->kernels.at[step->kernel].image;
    call->bindings = room;
    room += step->bindings.count + 1;
    room[-1] = call->symbols = (int32_t*)room;
    room += step->symbols.count;
    ++call;
  }
  return true;
}

void TtFreeRunner(TtRunner* runner) {
  free(runner->calls);
  free(runner->addresses);
}

void TtBind(TtRunner* runner, TtWord buffer, void* address) {
  runner->has_moved |= runner->addresses[buffer] != address;
  runner->addresses[buffer] = address;
}

static void ResolveBindings(TtRunner* runner) {
  const TtCall* call = runner->calls;
  TT_EACH (step, runner->program->steps) {
    void** bound = call++->bindings;
    TT_EACH (binding, step->bindings) {
      void* address = (void*)((uintptr_t)runner->addresses[binding->buffer] + binding->offset);
      if (*bound != address) *bound = address;
      ++bound;
    }
  }
  runner->has_moved = false;
}

void TtAdvance(TtRunner* runner) {
  TT_EACH (carry, runner->program->formulas.carries) {
    char* spent = runner->addresses[carry->read];
    TtBind(runner, carry->read, runner->addresses[carry->written]);
    TtBind(runner, carry->written, spent);
  }
  TtAdvanceSizes(runner->sizes);
}

static inline int32_t RunKernel(const TtSizes* sizes, const TtStep* step, const TtCall* call,
                                tiletune_pool* pool) {
  const int32_t items = (int32_t)TtCountOf(sizes, step->count, step->items);
  if (items == 0) return 0;
  for (TtWord i = 0; i < step->symbols.count; ++i)
    call->symbols[i] = (int32_t)sizes->symbols[step->symbols.at[i]];
  if (items == 1) return call->kernel(call->bindings, 0, 0);
  return tiletune_pool_run(pool, call->kernel, call->bindings, items,
                           step->slots < items ? (int32_t)step->slots : items);
}

static int32_t MoveRow(const TtSizes* sizes, const TtStep* step, void* const* bindings) {
  const uint64_t bytes = TtCountOf(sizes, step->count, step->bindings.at[1].span);
  if (bytes == 0) return 0;
  uint64_t row = 0;
  uint64_t offset = 0;
  if (step->bindings.count == 3) memcpy(&row, bindings[2], sizeof row);
  if (__builtin_mul_overflow(row, bytes, &offset) || bytes > (uint64_t)step->bindings.at[0].span ||
      offset > step->bindings.at[0].span - bytes)
    return kTtNoSuchRow;
  memmove((char*)bindings[0] + offset, bindings[1], bytes);
  return 0;
}

static int32_t Measure(TtSizes* sizes, const TtStep* step, const void* binding) {
  int64_t value = 0;
  memcpy(&value, binding, sizeof value);
  return TtSetSymbol(sizes, step->target, value) ? 0 : kTtOutOfBounds - (int32_t)step->target;
}

int32_t TtRunSetup(TtRunner* runner, tiletune_pool* pool) {
  if (runner->has_moved) ResolveBindings(runner);
  int32_t status = 0;
  for (TtWord i = 0; i < runner->program->steps.count && status == 0; ++i) {
    const TtStep* step = &runner->program->steps.at[i];
    if (step->is_setup) status = RunKernel(runner->sizes, step, &runner->calls[i], pool);
  }
  return status;
}

TtProgress TtRunOnHost(TtRunner* runner, TtWord first, TtWord end, tiletune_pool* pool) {
  if (runner->has_moved) ResolveBindings(runner);
  const TtStep* steps = runner->program->steps.at;
  int32_t status = 0;
  TtWord next = first;
  while (status == 0 && next >= first && next < end) {
    const TtStep* step = &steps[next];
    const TtCall* call = &runner->calls[next++];
    if (step->engine == kTtCpu) {
      if (!step->is_setup) status = RunKernel(runner->sizes, step, call, pool);
    } else if (step->engine == kTtGpu || step->engine == kTtCopy) {
      return (TtProgress){0, next - 1};
    } else if (step->engine == kTtMeasure) {
      status = Measure(runner->sizes, step, call->bindings[0]);
    } else if (step->engine == kTtMove) {
      status = MoveRow(runner->sizes, step, call->bindings);
    } else if ((*(const uint8_t*)call->bindings[0] != 0) == (step->engine == kTtJumpIf)) {
      if (step->target < next && runner->deadline > 0 && TtSeconds() > runner->deadline)
        status = kTtOutOfTime;
      next = step->target;
    }
  }
  return (TtProgress){status, next};
}

double TtSeconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
