#include "proto/tables/ranking.h"

#include <stdlib.h>
#include <string.h>

#include "proto/tables/failure.h"

static bool HasGpuFeature(const TtGpuAbilities* gpu, const char* name) {
  for (int i = 0; i < kTtMaxGpuFeatures && gpu->features[i] != NULL; ++i) {
    if (strcmp(gpu->features[i], name) == 0) return true;
  }
  return false;
}

static bool CheckLimit(const TtGpuAbilities* gpu, const char* limit, TtWord needed, uint64_t most) {
  return (uint64_t)needed <= most || TtFail(kTtBadInput, "needs a %s of %td, but %s has %llu",
                                            limit, needed, gpu->name, (unsigned long long)most);
}

bool TtCheckGpuNeeds(const TtGpuNeeds* needs, const TtGpuAbilities* gpu) {
  TT_EACH (feature, needs->features) {
    if (!HasGpuFeature(gpu, feature->name))
      return TtFail(kTtBadInput, "needs %s, which %s lacks", feature->name, gpu->name);
  }
  if ((needs->offset_bits & (gpu->alignment - 1)) != 0)
    return TtFail(kTtBadInput,
                  "has an offset that is no multiple of minStorageBufferOffsetAlignment");
  return CheckLimit(gpu, "maxComputeWorkGroupInvocations", needs->threads, gpu->threads) &&
         CheckLimit(gpu, "maxComputeSharedMemorySize", needs->shared_bytes, gpu->shared_bytes) &&
         CheckLimit(gpu, "maxPerStageDescriptorStorageBuffers", needs->buffers, gpu->buffers) &&
         CheckLimit(gpu, "maxStorageBufferRange", needs->buffer_bytes, gpu->buffer_bytes);
}

/* In the order in which they count. Greater is better. */
enum { kByDevice, kByGpuName, kByFeatures, kByCoreClass, kByThreads, kByCoreType, kMerits };

typedef struct {
  TtWord by[kMerits];
} Merit;

static bool IsBetter(const Merit* a, const Merit* b) {
  int i = 0;
  while (i < kMerits - 1 && a->by[i] == b->by[i]) ++i;
  return a->by[i] > b->by[i];
}

static bool JudgeProcessor(const TtTarget* target, const TtMachine* machine, Merit* merit) {
  if (strcmp(target->arch, "any") != 0 && strcmp(target->arch, machine->arch) != 0)
    return TtFail(kTtBadInput, "is for %s, and this device is %s", target->arch, machine->arch);
  TT_EACH (feature, target->features) {
    if (!machine->has(machine, feature))
      return TtFail(kTtBadInput, "needs %s, which this processor lacks", feature->name);
  }
  if (target->barred_core_ids[0] != 0 && machine->any_core(machine, target->barred_core_ids, true))
    return TtFail(kTtBadInput, "needs extensions that some of this processor's cores lack");

  /* Nearly every phone has little cores, so their builds are for a thread that has no other. */
  if (target->little_core_ids[0] != 0) {
    const bool has_only_little = machine->any_core(machine, target->little_core_ids, true) &&
                                 !machine->any_core(machine, target->little_core_ids, false);
    merit->by[kByCoreClass] = has_only_little ? 1 : -1;
  }
  merit->by[kByDevice] = 1;
  merit->by[kByFeatures] = target->features.count;
  merit->by[kByCoreType] = machine->any_core(machine, target->core_ids, true);
  merit->by[kByThreads] = target->threads <= machine->cores ? target->threads : -target->threads;
  return true;
}

/* Fails with a phrase about the build. */
static bool JudgeBuild(const TtTarget* target, const TtMachine* machine, TtBuildKind kind,
                       Merit* merit) {
  const bool uses_gpu = target->gpu_name != NULL;
  if (kind == (uses_gpu ? kTtCpuBuild : kTtGpuBuild))
    return TtFail(kTtBadInput, "is not for a %s", uses_gpu ? "CPU alone" : "GPU");
  if (!JudgeProcessor(target, machine, merit)) return false;
  if (!uses_gpu) return true;

  TtGpuAbilities gpu = {0};
  if (!machine->find_gpu(machine, &gpu))
    return TtFail(kTtBadInput, "needs a GPU: %s", TtLastMessage());
  merit->by[kByDevice] = gpu.is_software ? 0 : 2;
  merit->by[kByGpuName] = strcmp(target->gpu_name, gpu.name) == 0;
  merit->by[kByFeatures] += target->gpu.features.count;
  return TtCheckGpuNeeds(&target->gpu, &gpu);
}

int TtRankBuilds(const TtTarget* const* targets, int count, const TtMachine* machine,
                 TtBuildKind kind, int* order, char* reasons) {
  Merit* merits = NULL;
  if (!TT_ALLOCATE(merits, count)) return 0;
  int ranked = 0;
  for (int i = 0; i < count; ++i) {
    if (!JudgeBuild(targets[i], machine, kind, &merits[i])) {
      TtAddClause(reasons, "the build for %s %s", targets[i]->device, TtLastMessage());
      continue;
    }
    int place = ranked++;
    for (; place > 0 && IsBetter(&merits[i], &merits[order[place - 1]]); --place)
      order[place] = order[place - 1];
    order[place] = i;
  }
  free(merits);
  if (ranked == 0) TtFail(kTtBadInput, "%s; compile it for that device", reasons);
  return ranked;
}
