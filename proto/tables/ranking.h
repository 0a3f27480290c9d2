/* Which builds of a model a machine can run, and which is the best. The runtime and an exported
 * library choose by this, and so does the tuner for a machine that is far away. */
#ifndef TILETUNE_RANKING_H
#define TILETUNE_RANKING_H

#include "proto/tables/tables.h"

TT_BEGIN_C

enum { kTtMaxGpuFeatures = 8 };

typedef struct {
  const char* name;
  bool is_software;
  /* As Vulkan spells them. The rest are NULL. */
  const char* features[kTtMaxGpuFeatures];
  /* The most that a workgroup, a shader and a binding may have. */
  uint64_t threads;
  uint64_t shared_bytes;
  uint64_t buffers;
  uint64_t buffer_bytes;
  /* Of a binding's offset: a power of two. */
  uint64_t alignment;
} TtGpuAbilities;

/* Fails with a phrase such as "needs shaderFloat16, which Mali-G52 lacks". */
bool TtCheckGpuNeeds(const TtGpuNeeds* needs, const TtGpuAbilities* gpu);

typedef struct TtMachine TtMachine;
struct TtMachine {
  const char* arch;
  int cores;
  bool (*has)(const TtMachine* machine, const TtFeature* feature);
  /* Whether one of the cores that may be used is listed, or whether one is not. */
  bool (*any_core)(const TtMachine* machine, const uintptr_t* ids, bool is_listed);
  /* Only called if a build needs one. It may fail. */
  bool (*find_gpu)(const TtMachine* machine, TtGpuAbilities* gpu);
};

typedef enum { kTtAnyBuild, kTtCpuBuild, kTtGpuBuild } TtBuildKind;

/* Fills `order` with those of the kind that can run, and returns how many. The best comes first: a
 * GPU's unless that is software; then one for this very GPU; one that uses more features; one for
 * the CPU's big cores; one for more of them; and one for their very type. Of equals, the earlier.
 *
 * Adds to `reasons` why the others cannot run. With none that can, it fails. */
int TtRankBuilds(const TtTarget* const* targets, int count, const TtMachine* machine,
                 TtBuildKind kind, int* order, char* reasons);

TT_END_C
#endif
