// The memory that kernels are timed on.

#include <set>

#include "agent/runtime/mapping.h"
#include "agent/worker/guarded_buffer.h"
#include "agent/worker/instance.h"
#include "tests/support/catch.h"
#include "tests/support/rig.h"

namespace tiletune {
namespace {

// Notes each eviction and each run, and runs nothing.
class Diary final : public Backend {
 public:
  void Begin(const Job& /*job*/) override {}
  SharedBuffer Allocate(const fb::BufferT& buffer, fb::Placement /*placement*/) override {
    return std::make_shared<Buffer>(entries, buffer.name);
  }
  std::unique_ptr<LoadedProgram> Load(const Program& /*program*/,
                                      std::span<const SharedBuffer> /*buffers*/) override {
    return std::make_unique<Calls>(entries);
  }

  std::string entries;

 private:
  struct Buffer final : WatchedBuffer {
    Buffer(std::string& to, std::string own_name) : entries(to), name(std::move(own_name)) {}
    void Write(const std::function<void(std::span<std::byte>)>& /*write*/) override {}
    void Poison() override {}
    void Evict() override { entries += "evict " + name + ", "; }
    std::span<const std::byte> Read() override { return {}; }
    std::optional<std::string> FindStrayWrite() override { return std::nullopt; }

    std::string& entries;
    std::string name;
  };

  struct Calls final : LoadedProgram {
    explicit Calls(std::string& to) : entries(to) {}
    double Setup() override { return 0; }
    double Run(int64_t calls) override {
      entries += fmt::format("call {}; ", calls);
      return 1;
    }

    std::string& entries;
  };
};

TEST_CASE("with cold weights, those that the kernel reads are evicted before every call") {
  const auto [operation, weight] = GENERATE(
      table<std::string, std::string>({{"dense", "weight"}, {"packed_dense", "packed_weight"}}));
  const Rig rig;
  Task task = rig.TaskFor(operation + ":m=2,n=3,k=4");
  task.cache = "cold";
  Diary diary;
  Instance instance(diary, rig.Build(Spell(task.workload)), fb::Placement::Aligned,
                    [&](const fb::BufferT& buffer) { return diary.Allocate(buffer, {}); });
  instance.Run(2, TestVectors(task).cold_buffers);
  CHECK(diary.entries == fmt::format("evict {0}, call 1; evict {0}, call 1; ", weight));
  task.cache = "warm";
  diary.entries.clear();
  instance.Run(2, TestVectors(task).cold_buffers);
  CHECK(diary.entries == "call 2; ");
}

// Untouched pages are all one page of zeros, which never leaves the cache.
TEST_CASE("no page of a buffer that is timed is left untouched") {
  GuardedBuffer weight({.bytes = size_t{4096} * 4096 * sizeof(float)}, fb::Placement::Aligned);
  size_t untouched = 0;
  for (size_t at = 0; at < weight.Read().size(); at += PageSize())
    untouched += weight.Read()[at] == std::byte{0} ? 1 : 0;
  CHECK(untouched == 0);
}

TEST_CASE("each heat has the data and the output at another distance within their pages") {
  std::set<uintptr_t> distances;
  for (uint32_t heat = 0; heat <= 6; ++heat) {
    const auto place = [&](fb::Role role) {
      const GuardedBuffer buffer({.role = role, .bytes = 100}, fb::Placement::Aligned, heat);
      return reinterpret_cast<uintptr_t>(buffer.address());
    };
    CHECK(place(fb::Role::Input) % 64 == 0);
    distances.insert((place(fb::Role::Output) - place(fb::Role::Input)) % 4096);
  }
  CHECK(distances.size() == 7);
}

}  // namespace
}  // namespace tiletune
