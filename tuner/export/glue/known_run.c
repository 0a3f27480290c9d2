#include "tuner/export/glue/known_run.h"

#include <stdlib.h>
#include <string.h>

#include "agent/runtime/driver/model.h"

static double FromHalf(uint16_t bits) {
  const uint32_t moved = (uint32_t)(bits & 0x7fff) << 13;
  float size = 0;
  memcpy(&size, &moved, sizeof size);
  return (bits & 0x7c00) == 0x7c00 ? __builtin_nan("") : size * (bits >> 15 ? -0x1p112 : 0x1p112);
}

/* ARMv7 converts only 32 bits at a time. */
static double ReadNumber(const TtPort* port, const void* tensor, TtWord i) {
  const bool is_real = port->type[0] == 'f';
  const bool is_signed = port->type[0] == 'i';
  switch (port->element_bytes) {
    case 1: return is_signed ? ((const int8_t*)tensor)[i] : ((const uint8_t*)tensor)[i];
    case 2:
      if (is_real) return FromHalf(((const uint16_t*)tensor)[i]);
      return is_signed ? ((const int16_t*)tensor)[i] : ((const uint16_t*)tensor)[i];
    case 4:
      if (is_real) return ((const float*)tensor)[i];
      return is_signed ? ((const int32_t*)tensor)[i] : (double)((const uint32_t*)tensor)[i];
    default: {
      if (is_real) return ((const double*)tensor)[i];
      const uint64_t bits = ((const uint64_t*)tensor)[i];
      const uint32_t high = (uint32_t)(bits >> 32);
      return (is_signed ? (int32_t)high : (double)high) * 0x1p32 + (uint32_t)bits;
    }
  }
}

static bool MatchesSample(const tiletune_context* context, const TtSample* sample,
                          const void* output, double tolerance) {
  if (context->outputs.at[sample->output].bytes != (size_t)sample->bytes) return false;
  const TtPort* port = &context->outputs.ports->at[sample->output];
  double error = 0;
  double size = 0;
  for (TtWord i = 0; i < sample->expected.count; ++i) {
    const double expected = sample->expected.at[i];
    if (!__builtin_isfinite(expected)) continue;
    const double difference = ReadNumber(port, output, i * sample->stride) - expected;
    error += difference * difference;
    size += expected * expected;
  }
  return error <= tolerance * tolerance * size;
}

/* `tensors` has room for a pointer to each input, and then to each output. */
static bool PrepareKnownRun(tiletune_context* context, const TtKnownRun* known, void** tensors) {
  for (TtWord i = 0; i < known->symbols.count; ++i)
    TtSetSymbol(&context->sizes, i, known->symbols.at[i]);
  int64_t* extent = context->inputs.extents;
  TT_EACH (port, *context->inputs.ports) {
    TT_EACH (axis, port->axes) *extent++ = TtCountOf(&context->sizes, axis->size, axis->extent);
  }
  if (tiletune_context_set_shapes(context, NULL) != 0) return false;

  TT_EACH (pattern, known->inputs) {
    const size_t bytes = context->inputs.at[pattern - known->inputs.at].bytes;
    char* input = *tensors++ = TtAllocate((TtWord)bytes, 1);
    if (input == NULL) return false;
    for (size_t at = 0, period = pattern->bytes; at < bytes; at += period)
      memcpy(input + at, pattern->at, bytes - at < period ? bytes - at : period);
  }
  for (TtWord i = 0; i < context->outputs.ports->count; ++i) {
    if ((*tensors++ = TtAllocate((TtWord)context->outputs.at[i].bytes, 1)) == NULL) return false;
  }
  return true;
}

static TtVerdict JudgeKnownRun(tiletune_context* context, const TtKnownRun* known, void** tensors) {
  /* A wrong number may keep a loop going. */
  const double limit_seconds = 60;
  void** outputs = tensors + known->inputs.count;
  if (!PrepareKnownRun(context, known, tensors)) return kTtUntested;
  tiletune_context_limit_time(context, limit_seconds);
  /* The first may overrun only because the app was frozen meanwhile. */
  for (int tries = 1;
       tiletune_context_run(context, (const void* const*)tensors, outputs, NULL) != 0; ++tries) {
    if (TtLastCause() != kTtBadInput) return kTtUntested;
    if (tries == 2) return kTtWrong;
  }
  TT_EACH (sample, known->samples) {
    if (!MatchesSample(context, sample, outputs[sample->output],
                       0.01 * (double)known->tolerance_percent))
      return kTtWrong;
  }
  return kTtRight;
}

TtVerdict TtRepeatKnownRun(const tiletune_model* model, const TtKnownRun* known) {
  const TtWord count = model->build->inputs.count + model->build->outputs.count;
  void** tensors = NULL;
  if (!TT_ALLOCATE(tensors, count)) return kTtUntested;
  tiletune_context* context = tiletune_context_create(model);
  const TtVerdict verdict = context != NULL ? JudgeKnownRun(context, known, tensors) : kTtUntested;
  tiletune_context_destroy(context);
  for (TtWord i = 0; i < count; ++i) free(tensors[i]);
  free(tensors);
  return verdict;
}
