/* What is remembered of one build on one GPU's driver, in a file of the application's cache. To
 * lose that file costs only time, so nothing here fails. */
#ifndef TILETUNE_GPU_RECORD_H
#define TILETUNE_GPU_RECORD_H

#include "agent/runtime/driver/pipelines.h"
#include "tuner/export/glue/known_run.h"

typedef struct {
  /* It is about nothing else. */
  struct {
    char build[32];
    char stamp[kTtStampBytes];
    uint32_t vendor;
    uint32_t device;
    uint32_t driver_version;
    uint8_t cache_id[VK_UUID_SIZE];
  } key;
  uint32_t verdict;
  /* The tests that were begun and never ended, as when a driver takes its process down. */
  uint32_t unfinished_tests;
} TtGpuFindings;

typedef struct {
  /* Empty if there is no folder. */
  char path[4096];
  TtGpuFindings findings;
  /* Release their data with free. */
  TtSavedPipelines pipelines;
} TtGpuRecord;

/* With nothing found yet, unless the file is whole and is about this build and this driver. */
void TtReadGpuRecord(TtGpuRecord* record, const char* folder, TtWord build,
                     const TtPhysicalGpu* gpu);
void TtWriteGpuRecord(const TtGpuRecord* record);

#endif
