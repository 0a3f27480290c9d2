// Opening a package. The driver does all the rest.

#include <sys/mman.h>

#include <cstring>
#include <optional>

#include "agent/runtime/c_errors.h"
#include "agent/runtime/driver/open.h"
#include "agent/runtime/executable.h"
#include "agent/runtime/tiletune_runtime.h"
#include "proto/builds.h"

namespace tiletune {
namespace {

// What a model refers to. There is no mapping where the caller keeps the package.
struct ModelOwner {
  std::shared_ptr<const Mapping> package;
  PackagedModel build;
  RunnableTables tables;
};

// If a driver turns the best build down, the next is tried.
tiletune_model* OpenBestBuild(const std::shared_ptr<const Mapping>& mapping, const void* package,
                              size_t bytes, const char* name, const char* device) {
  std::vector<PackagedModel> builds =
      BuildsOf(ReadModelPackage({static_cast<const char*>(package), bytes}), name);
  TtThisMachine self{};
  OrThrow(TtDescribeThisMachine(&self, device, TtLoadVulkan));
  std::array<char, kTtMessageBytes> reasons{};
  for (PackagedModel& build : RankBuilds(std::move(builds), self.machine, self.kind, &reasons)) {
    std::unique_ptr<ModelOwner> owner(new ModelOwner{mapping, std::move(build)});
    const auto* const tables = owner->tables.Add<TtBuild>(TtBuildOf(owner->build));
    tiletune_model* const model =
        TtOpenBuild(tables, owner->build.constants.data(), &self, nullptr);
    if (model != nullptr) {
      TtGiveOwner(model, owner.release(), [](void* own) { delete static_cast<ModelOwner*>(own); });
      TtNoteFallback(model, reasons.data());
      return model;
    }
    if (TtLastCause() == kTtBadInput) break;
    TtAddClause(reasons.data(), "the build for %s failed: %s", tables->target->device,
                TtLastMessage());
  }
  return nullptr;
}

Mapping CopyOf(const void* bytes, size_t size) {
  Mapping copy(std::max<size_t>(size, 1));
  Protect(copy.pages(), PROT_READ | PROT_WRITE);
  std::memcpy(copy.pages().data(), bytes, size);
  return copy;
}

}  // namespace
}  // namespace tiletune

using tiletune::Given;
using tiletune::Guarded;
using tiletune::Mapping;

// NOLINTBEGIN(readability-identifier-naming): C's names.
tiletune_model* tiletune_model_open_on(const char* path, const char* name, const char* device) {
  tiletune_model* model = nullptr;
  Guarded([&] {
    const auto file = std::make_shared<Mapping>(Mapping::OfFile(&Given(path, "the path")));
    model = tiletune::OpenBestBuild(file, file->pages().data(), file->pages().size(), name, device);
  });
  return model;
}

tiletune_model* tiletune_model_open_memory_on(const void* package, size_t bytes, const char* name,
                                              const char* device) {
  tiletune_model* model = nullptr;
  Guarded([&] {
    const void* start = &Given(static_cast<const char*>(package), "the package");
    std::shared_ptr<Mapping> copy;
    if (reinterpret_cast<uintptr_t>(start) % tiletune::kConstantAlignment != 0) {
      copy = std::make_shared<Mapping>(tiletune::CopyOf(package, bytes));
      start = copy->pages().data();
    }
    model = tiletune::OpenBestBuild(copy, start, bytes, name, device);
  });
  return model;
}

tiletune_model* tiletune_model_open(const char* path, const char* name) {
  return tiletune_model_open_on(path, name, nullptr);
}

tiletune_model* tiletune_model_open_memory(const void* package, size_t bytes, const char* name) {
  return tiletune_model_open_memory_on(package, bytes, name, nullptr);
}
// NOLINTEND(readability-identifier-naming)
