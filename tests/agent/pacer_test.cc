#include "agent/runtime/driver/pacer.h"

#include <algorithm>
#include <random>

#include "tests/support/catch.h"

namespace tiletune {
namespace {

// Runs `width` items at once, and only says how long it took.
struct FakeGpu {
  double Submit(std::span<const TtDispatch> dispatches) {
    double seconds = submissions++ == 0 ? compile_seconds : 0;
    double work = 0;
    for (const TtDispatch& d : dispatches) {
      const uint32_t waves = (d.items + width - 1) / width;
      work += waves * item_seconds[d.step];
      seen.push_back(d);
    }
    total += work;
    longest = std::max(longest, work);
    return seconds + work + 2e-4;
  }

  std::vector<double> item_seconds;
  uint32_t width = 1;
  double compile_seconds = 0;
  int submissions = 0;
  double longest = 0;
  double total = 0;
  std::vector<TtDispatch> seen;
};

class Pacer {
 public:
  struct Step {
    uint32_t items = 1;
    uint32_t passes = 1;
  };

  Pacer(const std::vector<Step>& steps, uint32_t max_items, double limit_seconds = 0)
      : count_(std::ssize(steps)), pacer_(TtMakePacer(count_, max_items, limit_seconds), free) {
    Set(steps, 1);
  }

  void Set(const std::vector<Step>& steps, double scale) {
    for (TtWord i = 0; const Step& step : steps)
      TtSetWork(pacer_.get(), i++, step.items, step.passes, scale);
  }

  void Run(int64_t calls, FakeGpu& gpu) {
    const auto submit = [](void* context, const TtDispatch* dispatches, int count) {
      return static_cast<FakeGpu*>(context)->Submit({dispatches, dispatches + count});
    };
    REQUIRE(TtPace(pacer_.get(), 0, count_, calls, submit, &gpu));
  }

 private:
  TtWord count_;
  std::unique_ptr<TtPacer, void (*)(void*)> pacer_;
};

TEST_CASE("long work goes out whole, in order, and in submissions short of a watchdog") {
  const std::vector<Pacer::Step> steps = {{70000, 1}, {3000, 3}};
  FakeGpu gpu{.item_seconds = {1e-7, 4e-3},
              .width = GENERATE(1U, 4U, 128U),
              .compile_seconds = GENERATE(0.0, 2.0)};
  Pacer(steps, 65535).Run(2, gpu);
  CHECK(gpu.longest <= 4 * TT_SUBMISSION_SECONDS);

  auto dispatch = gpu.seen.begin();
  for (int call = 0; call < 2; ++call) {
    for (TtWord step = 0; step < std::ssize(steps); ++step) {
      for (uint32_t pass = 0; pass < steps[step].passes; ++pass) {
        uint32_t done = 0;
        for (; done < steps[step].items && dispatch != gpu.seen.end(); done += dispatch++->items) {
          REQUIRE((dispatch->step == step && dispatch->pass == pass));
          REQUIRE((dispatch->first_item == done && dispatch->items <= 65535));
        }
        REQUIRE(done == steps[step].items);
      }
    }
  }
  CHECK(dispatch == gpu.seen.end());
}

TEST_CASE("a model's submissions keep to the user's limit, and are not much shorter") {
  constexpr double kLimit = 4e-3;
  std::mt19937_64 random(GENERATE(1, 2, 3));
  FakeGpu gpu{.width = GENERATE(4U, 64U)};
  std::vector<Pacer::Step> steps;
  for (int i = 0; i < 100; ++i) {
    steps.push_back({1U << random() % 11});
    gpu.item_seconds.push_back(1e-6 * (1U << random() % 9));
  }
  Pacer pacer(steps, 65535, kLimit);
  for (int call = 0; call < 5; ++call) pacer.Run(1, gpu);
  gpu.submissions = 1;
  gpu.total = 0;
  for (int call = 0; call < 20; ++call) pacer.Run(1, gpu);
  CHECK(gpu.longest <= kLimit);
  CHECK(gpu.total / gpu.submissions >= kLimit / 4);
}

TEST_CASE("slow items still run side by side") {
  const double seconds = GENERATE(0.002, 0.024, 0.026, 0.08);
  FakeGpu gpu{.item_seconds = {seconds}, .width = 16};
  Pacer pacer({{256, 1}}, 65535);
  pacer.Run(1, gpu);
  gpu.total = 0;
  pacer.Run(4, gpu);
  CAPTURE(seconds);
  CHECK(gpu.total <= 1.5 * 4 * 16 * seconds);
  CHECK(gpu.longest <= 4 * std::max(seconds, TT_SUBMISSION_SECONDS));
}

TEST_CASE("brief calls soon share one submission, with a dispatch each") {
  FakeGpu gpu{.item_seconds = {5e-6}, .width = 128, .compile_seconds = 0.3};
  Pacer pacer({{1024, 1}}, 65535);
  for (int i = 0; i < 3; ++i) pacer.Run(25, gpu);
  gpu.seen.clear();
  const int before = gpu.submissions;
  pacer.Run(25, gpu);
  CHECK(gpu.submissions == before + 1);
  CHECK(gpu.seen.size() == 25);
}

TEST_CASE("items that grow with an open size stay short of a watchdog, and others cost it once") {
  const std::vector<Pacer::Step> steps = {{1024, 1}};
  const bool grows = GENERATE(true, false);
  Pacer pacer(steps, 65535);
  FakeGpu gpu;
  for (const double size : {1, 1, 2048, 2048, 1, 1, 1, 1, 2048}) {
    gpu = {.item_seconds = {grows ? 1e-6 * size : 1e-5}};
    pacer.Set(steps, size);
    pacer.Run(3, gpu);
    CHECK(gpu.longest <= 4 * TT_SUBMISSION_SECONDS);
  }
  if (!grows) CHECK(gpu.submissions == 1);
}

}  // namespace
}  // namespace tiletune
