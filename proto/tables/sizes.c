#include "proto/tables/sizes.h"

#include <stdlib.h>

#include "proto/tables/failure.h"

/* ARMv7 has no instruction for this, and an exported library has no compiler's routines. */
static uint64_t DivideUnsigned(uint64_t a, uint64_t b) {
#ifdef __arm__
  uint64_t rest = 0;
  for (int bit = 0; bit < 64; ++bit) {
    rest = rest << 1 | a >> 63;
    a <<= 1;
    if (rest >= b) rest -= b, a |= 1;
  }
  return a;
#else
  return a / b;
#endif
}

static int64_t DivideDown(int64_t a, int64_t b) {
  return a < 0 ? ~(int64_t)DivideUnsigned(~a, b) : (int64_t)DivideUnsigned(a, b);
}

/* A size that this run has no use for may overflow, so sums and products wrap round. */
static int64_t ValueOfSize(const TtSizes* s, const TtSize* size) {
  if (size->op == kTtConstantSize) return (int64_t)((uint64_t)size->b << 32 | (uint32_t)size->a);
  if (size->op == kTtSymbolSize) return s->symbols[size->a];
  const int64_t a = s->sizes[size->a];
  const int64_t b = s->sizes[size->b];
  switch (size->op) {
    case kTtSum: return (int64_t)((uint64_t)a + b);
    case kTtProduct: return (int64_t)((uint64_t)a * b);
    case kTtQuotient: return DivideDown(a, b < 1 ? 1 : b);
    case kTtMin: return a < b ? a : b;
    default: return a < b ? b : a;
  }
}

static void UpdateSizes(TtSizes* s) {
  int64_t* next = s->sizes;
  TT_EACH (size, s->formulas->sizes) *next++ = ValueOfSize(s, size);
}

bool TtMakeSizes(TtSizes* sizes, const TtFormulas* formulas) {
  *sizes = (TtSizes){.formulas = formulas};
  if (!TT_ALLOCATE(sizes->symbols, formulas->symbols.count + formulas->sizes.count)) return false;
  sizes->sizes = sizes->symbols + formulas->symbols.count;
  TtResetSizes(sizes);
  return true;
}

void TtFreeSizes(TtSizes* sizes) { free(sizes->symbols); }

static bool IsWithin(const TtSymbol* symbol, int64_t value) {
  return symbol->low <= value && value <= symbol->high;
}

bool TtSetSymbol(TtSizes* sizes, TtWord symbol, int64_t value) {
  if (!IsWithin(&sizes->formulas->symbols.at[symbol], value)) return false;
  if (sizes->symbols[symbol] == value) return true;
  sizes->symbols[symbol] = value;
  UpdateSizes(sizes);
  return true;
}

bool TtCheckGiven(const TtSizes* sizes, TtWord symbol, int64_t value) {
  const TtSymbol* s = &sizes->formulas->symbols.at[symbol];
  if (!IsWithin(s, value)) {
    return TtFail(kTtBadInput,
                  "the dimension '%s' is %lld, but the model was compiled for %td..%td; keep "
                  "within that, or if the model allows, compile it with a wider --dim",
                  s->name, (long long)value, s->low, s->high);
  }
  if (!sizes->has_run || s->next < 0 || value == sizes->symbols[symbol]) return true;
  return TtFail(kTtBadInput,
                "the dimension '%s' is %lld in the inputs, but %lld in the state; give that, or "
                "reset the state",
                s->name, (long long)value, (long long)sizes->symbols[symbol]);
}

bool TtCheckState(const TtSizes* sizes) {
  const int64_t* value = sizes->symbols;
  TT_EACH (s, sizes->formulas->symbols) {
    if (IsWithin(s, *value++)) continue;
    return TtFail(kTtBadInput,
                  "the state's dimension '%s' has reached %lld, but the model was compiled for "
                  "%td..%td; reset the state or cut it back, or compile the model with a wider "
                  "--dim",
                  s->name, (long long)value[-1], s->low, s->high);
  }
  return true;
}

static bool CheckExtent(const TtSizes* sizes, const TtPorts* inputs, const int64_t* const* shapes,
                        TtWord input, TtWord axis) {
  const TtPort* port = &inputs->at[input];
  const TtAxis* own = &port->axes.at[axis];
  const int64_t extent = shapes[input][axis];
  if (own->symbol < 0) {
    return extent == own->extent ||
           TtFail(kTtBadInput,
                  "axis %td of '%s' is %lld, but it is fixed at %td; give that, or compile the "
                  "model for another",
                  axis, port->name, (long long)extent, own->extent);
  }
  if (!TtCheckGiven(sizes, own->symbol, extent)) return false;
  TT_EACH (other, *inputs) {
    const int64_t* extents = shapes[other - inputs->at];
    for (TtWord i = 0; i < other->axes.count; ++i) {
      if (other->axes.at[i].symbol != own->symbol || extents[i] == extent) continue;
      return TtFail(kTtBadInput,
                    "the dimension '%s' is %lld in '%s', but %lld in '%s'; make them agree",
                    own->name, (long long)extent, port->name, (long long)extents[i], other->name);
    }
  }
  return true;
}

bool TtTakeShapes(TtSizes* sizes, const TtPorts* inputs, const int64_t* const* shapes) {
  for (TtWord input = 0; input < inputs->count; ++input) {
    for (TtWord axis = 0; axis < inputs->at[input].axes.count; ++axis) {
      if (!CheckExtent(sizes, inputs, shapes, input, axis)) return false;
    }
  }
  TT_EACH (port, *inputs) {
    const int64_t* extents = *shapes++;
    for (TtWord i = 0; i < port->axes.count; ++i) {
      if (port->axes.at[i].symbol >= 0) TtSetSymbol(sizes, port->axes.at[i].symbol, extents[i]);
    }
  }
  return true;
}

void TtAdvanceSizes(TtSizes* sizes) {
  sizes->has_run = true;
  bool has_changed = false;
  for (TtWord i = 0; i < sizes->formulas->symbols.count; ++i) {
    const TtWord next = sizes->formulas->symbols.at[i].next;
    if (next < 0 || sizes->symbols[i] == sizes->sizes[next]) continue;
    sizes->symbols[i] = sizes->sizes[next];
    has_changed = true;
  }
  if (has_changed) UpdateSizes(sizes);
}

void TtResetSizes(TtSizes* sizes) {
  sizes->has_run = false;
  int64_t* value = sizes->symbols;
  TT_EACH (symbol, sizes->formulas->symbols) *value++ = symbol->first;
  UpdateSizes(sizes);
}

bool TtCutBack(TtSizes* sizes, int64_t length) {
  const TtSymbol* symbols = sizes->formulas->symbols.at;
  const TtWord count = sizes->formulas->symbols.count;
  TtWord first = 0;
  while (first < count && !symbols[first].is_length) ++first;
  if (sizes->formulas->carries.count > 0 || first == count) {
    return TtFail(
        kTtBadInput,
        "the model's state is not just a cache that grows, so it cannot be cut back; reset it");
  }
  const long long now = sizes->symbols[first];
  for (TtWord i = first; i < count; ++i) {
    if (!symbols[i].is_length) continue;
    if (sizes->symbols[i] != now) {
      return TtFail(kTtBadInput,
                    "the state's dimensions '%s' and '%s' are %lld and %lld, so no one length "
                    "cuts both back; reset the state",
                    symbols[first].name, symbols[i].name, now, (long long)sizes->symbols[i]);
    }
    if (length < symbols[i].low || length > now) {
      return TtFail(kTtBadInput,
                    "the state's dimension '%s' is %lld, so it cannot be cut back to %lld; keep "
                    "from %td to %lld",
                    symbols[i].name, now, (long long)length, symbols[i].low, now);
    }
  }
  for (TtWord i = first; i < count; ++i) {
    if (symbols[i].is_length) sizes->symbols[i] = length;
  }
  UpdateSizes(sizes);
  return true;
}
