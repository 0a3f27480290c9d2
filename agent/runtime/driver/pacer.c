#include "agent/runtime/driver/pacer.h"

#include "proto/tables/failure.h"

/* One time is shared among all the steps in a submission, so an estimate falls only by degrees. */
static const double kFastestGrowth = 4;
/* Times vary from call to call, so only this share of a user's limit is filled. */
static const double kHeadroom = 0.7;
static const double kUnknown = -1;

typedef struct {
  uint32_t items;
  uint32_t passes;
  /* The time that an item adds. */
  double item_seconds;
  /* That of its latest run, the largest so far, and what an item took there. */
  double scale;
  double largest_scale;
  double seconds_at_largest;
  /* The least that this may be thought to be. While it is unknown, the step runs alone. */
  double floor;
  /* Of the submissions that had any of it. */
  double briefest;
  unsigned last_submission;
} PacedStep;

struct TtPacer {
  uint32_t max_items;
  double aim_seconds;
  /* The briefest submission of all, which is taken for a round trip. */
  double trip_seconds;
  unsigned submissions;
  TtSubmitDispatches* submit;
  void* context;
  TtDispatch pending[kTtMaxDispatches];
  int pending_count;
  double pending_seconds;
  PacedStep steps[];
};

static double Larger(double a, double b) { return a > b ? a : b; }
static double Smaller(double a, double b) { return a < b ? a : b; }
static double LeastSoFar(double known, double time) {
  return known == kUnknown ? time : Smaller(known, time);
}

TtPacer* TtMakePacer(TtWord steps, uint32_t max_items_in_dispatch, double limit_seconds) {
  TtPacer* pacer = TtAllocate(1, sizeof *pacer + steps * sizeof(PacedStep));
  if (pacer == NULL) return NULL;
  pacer->max_items = max_items_in_dispatch;
  pacer->aim_seconds = limit_seconds > 0 ? Smaller(kHeadroom * limit_seconds, TT_SUBMISSION_SECONDS)
                                         : TT_SUBMISSION_SECONDS;
  pacer->trip_seconds = kUnknown;
  for (TtWord i = 0; i < steps; ++i) {
    pacer->steps[i] = (PacedStep){.item_seconds = pacer->aim_seconds,
                                  .floor = limit_seconds > 0 ? kUnknown : 0,
                                  .briefest = kUnknown};
  }
  return pacer;
}

/* What items took at one size says little of a larger one, so they are thought to grow with it. */
static void Rescale(const TtPacer* pacer, PacedStep* step, double scale) {
  if (step->scale == step->largest_scale) step->seconds_at_largest = step->item_seconds;
  if (step->scale > 0 && scale > step->scale) {
    const double grown = Smaller(step->item_seconds * scale / step->scale,
                                 step->seconds_at_largest * Larger(scale / step->largest_scale, 1));
    step->item_seconds = Larger(step->item_seconds, Smaller(grown, pacer->aim_seconds));
  }
  step->scale = scale;
  step->largest_scale = Larger(step->largest_scale, scale);
}

void TtSetWork(TtPacer* pacer, TtWord step, uint32_t items, uint32_t passes, double scale) {
  pacer->steps[step].items = items;
  pacer->steps[step].passes = passes;
  if (items > 0 && passes > 0) Rescale(pacer, &pacer->steps[step], scale);
}

/* Where one item nearly fills a submission, only a longer one shows that many run side by side. */
static double Allowance(const TtPacer* pacer, const PacedStep* step) {
  return Larger(pacer->aim_seconds, 2 * step->briefest);
}

static double RoomForItems(const TtPacer* pacer, const PacedStep* step) {
  return (Allowance(pacer, step) - pacer->pending_seconds) / step->item_seconds;
}

/* It tells once it is a whole pass, or as much of one as fills a submission. The very first may
 * include a driver's compiling. */
static void NoteLoneRun(TtPacer* pacer, const TtDispatch* dispatch, double seconds) {
  PacedStep* step = &pacer->steps[dispatch->step];
  if (step->briefest == kUnknown) return;
  if (dispatch->items == step->items || seconds > Allowance(pacer, step) / 2)
    step->floor = LeastSoFar(step->floor, (seconds - pacer->trip_seconds) / dispatch->items);
}

static bool Flush(TtPacer* pacer) {
  const int count = pacer->pending_count;
  const double expected = pacer->pending_seconds;
  if (count == 0) return true;
  pacer->pending_count = 0;
  pacer->pending_seconds = 0;
  const double seconds = pacer->submit(pacer->context, pacer->pending, count);
  if (seconds < 0) return false;

  const double correction = Larger(seconds / expected, 1 / kFastestGrowth);
  pacer->trip_seconds = LeastSoFar(pacer->trip_seconds, seconds);
  if (count == 1) NoteLoneRun(pacer, pacer->pending, seconds);
  ++pacer->submissions;
  for (int i = 0; i < count; ++i) {
    PacedStep* step = &pacer->steps[pacer->pending[i].step];
    if (step->last_submission == pacer->submissions) continue;
    step->last_submission = pacer->submissions;
    step->briefest = LeastSoFar(step->briefest, seconds);
    /* A pass's last few items fill the GPU badly, and say nothing against the estimate. */
    if (correction < 1 || seconds > Allowance(pacer, step)) step->item_seconds *= correction;
    step->item_seconds = Larger(step->item_seconds, step->floor);
  }
  return true;
}

static bool Deal(TtPacer* pacer, TtWord index, uint32_t pass) {
  const PacedStep* step = &pacer->steps[index];
  for (uint32_t first = 0; first < step->items;) {
    const double wanted = Smaller(step->items - first, pacer->max_items);
    /* A pass that is cut in two leaves the GPU idle in between, so it starts afresh instead. */
    const bool is_full =
        RoomForItems(pacer, step) < wanted || pacer->pending_count == kTtMaxDispatches;
    if ((is_full || step->floor == kUnknown) && !Flush(pacer)) return false;
    const uint32_t items = (uint32_t)Larger(Smaller(RoomForItems(pacer, step) + 0.5, wanted), 1);
    pacer->pending[pacer->pending_count++] = (TtDispatch){index, pass, first, items};
    pacer->pending_seconds += items * step->item_seconds;
    first += items;
    if (step->floor == kUnknown && !Flush(pacer)) return false;
  }
  return true;
}

bool TtPace(TtPacer* pacer, TtWord first, TtWord end, int64_t calls, TtSubmitDispatches* submit,
            void* context) {
  pacer->submit = submit;
  pacer->context = context;
  for (int64_t call = 0; call < calls; ++call) {
    for (TtWord step = first; step < end; ++step) {
      for (uint32_t pass = 0; pass < pacer->steps[step].passes; ++pass) {
        if (!Deal(pacer, step, pass)) return false;
      }
    }
  }
  return Flush(pacer);
}
