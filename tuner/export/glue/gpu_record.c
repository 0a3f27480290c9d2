#include "tuner/export/glue/gpu_record.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kMaxSavedBytes = 1 << 30 };

/* The pipelines follow it. */
typedef struct {
  TtGpuFindings findings;
  uint32_t bytes;
  /* Drivers crash on a cache that is damaged. */
  uint64_t checksum;
} RecordStart;

/* FNV-1a. */
static uint64_t AddToChecksum(uint64_t sum, const void* data, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) sum = (sum ^ ((const uint8_t*)data)[i]) * 0x100000001b3;
  return sum;
}

static uint64_t ChecksumOf(const TtGpuFindings* findings, const void* pipelines, size_t bytes) {
  return AddToChecksum(AddToChecksum(0xcbf29ce484222325, findings, sizeof *findings), pipelines,
                       bytes);
}

static void ReadRecordFrom(FILE* file, TtGpuRecord* record) {
  RecordStart start;
  if (fread(&start, sizeof start, 1, file) != 1 || start.bytes > kMaxSavedBytes ||
      memcmp(&start.findings.key, &record->findings.key, sizeof start.findings.key) != 0)
    return;
  void* data = calloc(start.bytes + 1, 1);
  if (data == NULL || fread(data, 1, start.bytes, file) != start.bytes ||
      ChecksumOf(&start.findings, data, start.bytes) != start.checksum) {
    free(data);
    return;
  }
  record->findings = start.findings;
  record->pipelines = (TtSavedPipelines){data, start.bytes};
}

void TtReadGpuRecord(TtGpuRecord* record, const char* folder, TtWord build,
                     const TtPhysicalGpu* gpu) {
  const VkPhysicalDeviceProperties* driver = &gpu->properties;
  *record = (TtGpuRecord){.findings.key = {.vendor = driver->vendorID,
                                           .device = driver->deviceID,
                                           .driver_version = driver->driverVersion}};
  memcpy(record->findings.key.build, kTable.builds.at[build].hash,
         sizeof record->findings.key.build);
  memcpy(record->findings.key.stamp, kTable.stamp, kTtStampBytes);
  memcpy(record->findings.key.cache_id, driver->pipelineCacheUUID, VK_UUID_SIZE);
  if (folder == NULL || *folder == 0 ||
      snprintf(record->path, sizeof record->path, "%s/tiletune-%s-%td.vulkan", folder, kTable.name,
               build) >= (int)sizeof record->path) {
    record->path[0] = 0;
    return;
  }
  mkdir(folder, 0700);
  FILE* file = fopen(record->path, "re");
  if (file == NULL) return;
  ReadRecordFrom(file, record);
  fclose(file);
}

/* It takes the old one's place whole, as another process may be reading that. */
void TtWriteGpuRecord(const TtGpuRecord* record) {
  if (record->path[0] == 0) return;
  char draft[sizeof record->path + 32];
  snprintf(draft, sizeof draft, "%s.%ld", record->path, syscall(SYS_gettid));
  FILE* file = fopen(draft, "we");
  if (file == NULL) return;
  const TtSavedPipelines* saved = &record->pipelines;
  const RecordStart start = {record->findings, (uint32_t)saved->bytes,
                             ChecksumOf(&record->findings, saved->data, saved->bytes)};
  const bool is_written = fwrite(&start, sizeof start, 1, file) == 1 &&
                          (saved->bytes == 0 || fwrite(saved->data, saved->bytes, 1, file) == 1);
  if (fclose(file) != 0 || !is_written || rename(draft, record->path) != 0) remove(draft);
}
