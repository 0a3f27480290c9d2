/* What the runtime and an exported library do alike to open a model. All else that they do with it
 * is in tiletune_model.h. */
#ifndef TILETUNE_OPEN_H
#define TILETUNE_OPEN_H

#include "agent/runtime/driver/pipelines.h"
#include "agent/runtime/tiletune_model.h"

TT_BEGIN_C

/* As the calling thread finds it, and what has been asked of it. */
typedef struct {
  TtMachine machine;
  TtBuildKind kind;
  size_t gpu;
  TtVulkanLoader* load_vulkan;
} TtThisMachine;

/* `device` is "cpu", "vulkan", "vulkan:N", or NULL or empty for any. */
bool TtDescribeThisMachine(TtThisMachine* self, const char* device, TtVulkanLoader* load_vulkan);

/* As a program spells it. */
const char* TtThisArch(void);

/* The machine can run the build, which must outlive the model, as must the weights. `saved` may be
 * NULL. */
tiletune_model* TtOpenBuild(const TtBuild* build, const char* weights, const TtThisMachine* machine,
                            const TtSavedPipelines* saved);

/* `release` is called once the model and all its contexts are gone. */
void TtGiveOwner(tiletune_model* model, void* owner, void (*release)(void* owner));

/* Copies the text, for tiletune_model_fallback_reason. */
void TtNoteFallback(tiletune_model* model, const char* reasons);

TT_END_C
#endif
