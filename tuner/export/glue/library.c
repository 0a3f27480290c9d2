/* The entry of a model's own library. */

#include "tuner/export/glue/library.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/runtime/driver/model.h"
#include "tuner/export/glue/gpu_record.h"

/* An application may also be closed by its user while it loads. */
enum { kMaxUnfinishedTests = 3 };

static bool RefuseWeights(void) {
  return TtFail(kTtBadInput,
                "these are not the weights that were compiled with this library, or not all of "
                "them; use the whole of its %s.weights",
                kTable.name);
}

static void UnmapWeights(void* weights) { munmap(weights, kTable.weights_bytes); }

static void* MapWeights(const char* path) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) {
    TtFail(kTtBadInput, "cannot open '%s': %s; check the path", path, strerror(errno));
    return NULL;
  }
  void* weights = MAP_FAILED;
  if (lseek(file, 0, SEEK_END) != kTable.weights_bytes) {
    RefuseWeights();
  } else {
    weights = mmap(NULL, kTable.weights_bytes, PROT_READ, MAP_PRIVATE, file, 0);
    if (weights == MAP_FAILED) TtFail(kTtDeviceFault, "cannot map '%s': %s", path, strerror(errno));
  }
  close(file);
  return weights == MAP_FAILED ? NULL : weights;
}

static bool CheckWeights(const char* weights, size_t bytes) {
  if (weights == NULL)
    return TtFail(kTtBadInput,
                  "the weights are not in this library; give %s.weights in the options",
                  kTable.name);
  return (bytes == (size_t)kTable.weights_bytes &&
          memcmp(weights, kTable.stamp, kTtStampBytes) == 0) ||
         RefuseWeights();
}

static bool TrustsGpu(const TtGpuFindings* findings) {
  if (findings->verdict == kTtWrong)
    return TtFail(kTtDeviceFault, "the GPU's driver gives a wrong result; update it");
  return findings->unfinished_tests < kMaxUnfinishedTests ||
         TtFail(kTtDeviceFault,
                "the process has ended %d times while the GPU's driver was tested; update it, or "
                "empty the cache folder to try again",
                kMaxUnfinishedTests);
}

static tiletune_model* OpenAndTest(const TtLibraryBuild* entry, const char* weights,
                                   const TtThisMachine* machine, TtGpuRecord* record) {
  record->findings.verdict = kTtUntested;
  ++record->findings.unfinished_tests;
  TtWriteGpuRecord(record);
  tiletune_model* model = TtOpenBuild(entry->build, weights, machine, &record->pipelines);
  TtVerdict verdict = model != NULL ? kTtRight : kTtUntested;
  if (model != NULL && entry->known_run != NULL)
    verdict = TtRepeatKnownRun(model, entry->known_run);
  if (verdict == kTtRight) {
    free(record->pipelines.data);
    record->pipelines = TtSavePipelines(model->pipelines);
  }
  record->findings.verdict = verdict;
  record->findings.unfinished_tests = 0;
  TtWriteGpuRecord(record);
  if (TrustsGpu(&record->findings) && verdict == kTtRight) return model;
  tiletune_model_close(model);
  return NULL;
}

static tiletune_model* OpenOnGpu(TtWord index, const char* weights, const TtThisMachine* machine,
                                 const char* cache_folder) {
  const TtLibraryBuild* entry = &kTable.builds.at[index];
  TtGpuRecord record;
  TtReadGpuRecord(&record, cache_folder, index, TtGpuAt(machine->load_vulkan, machine->gpu));
  tiletune_model* model = NULL;
  if (record.findings.verdict == kTtRight) {
    model = TtOpenBuild(entry->build, weights, machine, &record.pipelines);
    /* If that has failed, the driver may have refused its own cache. */
    record.pipelines.bytes = 0;
  }
  if (model == NULL && TrustsGpu(&record.findings))
    model = OpenAndTest(entry, weights, machine, &record);
  free(record.pipelines.data);
  return model;
}

static tiletune_model* OpenFirstThatWorks(const int* order, int count, const char* weights,
                                          const TtThisMachine* machine, const char* cache_folder,
                                          char* reasons) {
  for (int i = 0; i < count; ++i) {
    const TtBuild* build = kTable.builds.at[order[i]].build;
    tiletune_model* model = kTable.has_gpu_build && build->target->gpu_name != NULL
                                ? OpenOnGpu(order[i], weights, machine, cache_folder)
                                : TtOpenBuild(build, weights, machine, NULL);
    if (model != NULL) {
      TtNoteFallback(model, reasons);
      return model;
    }
    TtAddClause(reasons, "the build for %s failed: %s", build->target->device, TtLastMessage());
  }
  if (count > 0) TtFail(kTtDeviceFault, "%s", reasons);
  return NULL;
}

static tiletune_model* OpenBestOfLibrary(const tiletune_options* options, const char* weights) {
  TtThisMachine self;
  const int count = (int)kTable.builds.count;
  const TtTarget** targets = NULL;
  int* order = NULL;
  tiletune_model* model = NULL;
  /* A library with no use for Vulkan then imports nothing to load it with. */
  if (TtDescribeThisMachine(&self, options->device, kTable.has_gpu_build ? TtLoadVulkan : NULL) &&
      TT_ALLOCATE(targets, count) && TT_ALLOCATE(order, count)) {
    for (int i = 0; i < count; ++i) targets[i] = kTable.builds.at[i].build->target;
    char reasons[kTtMessageBytes] = "";
    const int ranked = TtRankBuilds(targets, count, &self.machine, self.kind, order, reasons);
    model = OpenFirstThatWorks(order, ranked, weights, &self, options->cache_folder, reasons);
  }
  free(targets);
  free(order);
  return model;
}

tiletune_model* tiletune_load(const tiletune_options* options) {
  const tiletune_options none = {0};
  if (options == NULL) options = &none;
  if (kTable.weights != NULL) return OpenBestOfLibrary(options, kTable.weights);
  if (options->weights_path == NULL) {
    return CheckWeights(options->weights, options->weights_bytes)
               ? OpenBestOfLibrary(options, options->weights)
               : NULL;
  }
  void* weights = MapWeights(options->weights_path);
  if (weights == NULL) return NULL;
  tiletune_model* model =
      CheckWeights(weights, kTable.weights_bytes) ? OpenBestOfLibrary(options, weights) : NULL;
  if (model != NULL) {
    TtGiveOwner(model, weights, UnmapWeights);
  } else {
    UnmapWeights(weights);
  }
  return model;
}
