#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "agent/runtime/driver/open.h"
#include "common/any_core.h"
#include "proto/tables/failure.h"

const char* TtThisArch(void) {
#if defined(__x86_64__)
  return "x86_64";
#elif defined(__aarch64__)
  return "aarch64";
#elif defined(__arm__)
  return "armv7";
#else
#error "tiletune runs on x86-64, aarch64 and ARMv7"
#endif
}

static bool HasFeature(const TtMachine* machine, const TtFeature* feature) {
  (void)machine;
  uintptr_t words[kFeatureWords] = {0};
  ReadFeatureWords(words);
  return feature->word >= 0 && (words[feature->word] >> feature->bit & 1) != 0;
}

static bool MayRunOn(const TtMachine* machine, const uintptr_t* ids, bool is_listed) {
  (void)machine;
  return AnyCore(ids, is_listed);
}

static bool FindOwnGpu(const TtMachine* machine, TtGpuAbilities* abilities) {
  const TtThisMachine* self = (const TtThisMachine*)machine;
  const TtPhysicalGpu* gpu = TtGpuAt(self->load_vulkan, self->gpu);
  if (gpu != NULL) *abilities = TtAbilitiesOf(gpu);
  return gpu != NULL;
}

static int CountAllowedCores(void) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  int count = 0;
  for (int core = 0; core < CPU_SETSIZE; ++core) count += CPU_ISSET(core, &allowed) ? 1 : 0;
  return count;
}

static bool ParseDevice(TtThisMachine* self, const char* device) {
  if (device == NULL || *device == 0) return true;
  self->kind = strcmp(device, "cpu") == 0 ? kTtCpuBuild : kTtGpuBuild;
  if (self->kind == kTtCpuBuild || strcmp(device, "vulkan") == 0) return true;
  const char prefix[] = "vulkan:";
  const char* number = device + sizeof prefix - 1;
  char* end = NULL;
  if (strncmp(device, prefix, sizeof prefix - 1) == 0 && *number >= '0' && *number <= '9')
    self->gpu = strtoul(number, &end, 10);
  return (end != NULL && *end == 0) ||
         TtFail(kTtBadInput, "there is no device '%s'; use cpu, vulkan or vulkan:N, or name none",
                device);
}

bool TtDescribeThisMachine(TtThisMachine* self, const char* device, TtVulkanLoader* load_vulkan) {
  *self = (TtThisMachine){
      .machine = {TtThisArch(), CountAllowedCores(), HasFeature, MayRunOn, FindOwnGpu},
      .kind = kTtAnyBuild,
      .load_vulkan = load_vulkan};
  return ParseDevice(self, device);
}
