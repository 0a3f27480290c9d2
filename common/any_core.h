/* How a program tells which types of core it may run on. Ids are as the tuner's CoreIds gives them,
 * and a list of them ends in 0. */
#ifndef TILETUNE_ANY_CORE_H
#define TILETUNE_ANY_CORE_H

#include <sched.h>
#include <stdbool.h>
#include <stdio.h>

#include "common/feature_words.h"

static inline bool IsListed(uintptr_t id, const uintptr_t* ids) {
  while (*ids != 0 && *ids != id) ++ids;
  return *ids != 0;
}

/* AnyCore says whether the calling thread may run on a core that is listed, or on one that is not.
 */
#if defined(__x86_64__)

/* By the family and the model, each with its extension. */
static inline bool AnyCore(const uintptr_t* ids, bool is_listed) {
  unsigned signature = 0, b = 0, c = 0, d = 0;
  __cpuid(1, signature, b, c, d);
  const unsigned family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
  const unsigned model = (signature >> 4 & 0xf) | (signature >> 12 & 0xf0);
  return IsListed(family << 12 | model, ids) == is_listed;
}

#elif defined(__aarch64__)

enum { kMayReadMidr = 1 << 11 };

/* 0 if it cannot be read. */
static inline unsigned long ReadMidr(int core) {
  char path[80];
  snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/regs/identification/midr_el1", core);
  FILE* file = fopen(path, "re");
  unsigned long midr = 0;
  if (file == NULL) return 0;
  if (fscanf(file, "%lx", &midr) != 1) midr = 0;
  fclose(file);
  return midr;
}

static inline bool Suits(unsigned long midr, const uintptr_t* ids, bool is_listed) {
  const uintptr_t id = (midr >> 12 & 0xff000) | (midr >> 4 & 0xfff);
  return id != 0 && IsListed(id, ids) == is_listed;
}

/* Only sysfs tells of the cores that a thread is not on. Where it tells of none, the kernel may
 * still let a program read its own core's register. */
static inline bool AnyCore(const uintptr_t* ids, bool is_listed) {
  cpu_set_t allowed;
  const bool knows_cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  bool has_told = false;
  for (int core = 0; knows_cores && core < CPU_SETSIZE; ++core) {
    const unsigned long midr = CPU_ISSET(core, &allowed) ? ReadMidr(core) : 0;
    if (Suits(midr, ids, is_listed)) return true;
    has_told |= midr != 0;
  }
  if (has_told || (getauxval(AT_HWCAP) & kMayReadMidr) == 0) return false;
  unsigned long own = 0;
  __asm__ volatile("mrs %0, midr_el1" : "=r"(own));
  return Suits(own, ids, is_listed);
}

#else

/* ARMv7 does not tell a program what its cores are. */
static inline bool AnyCore(const uintptr_t* ids, bool is_listed) {
  return (void)ids, (void)is_listed, false;
}

#endif
#endif
