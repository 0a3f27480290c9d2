/* Calls a kernel for SME as a caller that uses SME itself may: with its own ZA left for the callee
 * to save, and with values in the vector registers that a callee has to keep. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "layer/layer.h"

#define SME(text) ".arch armv9-a+sme\n" text

static float data[40 * 8];
static float out[40 * 40];
static _Alignas(16) unsigned char row[256];
static _Alignas(16) unsigned char saved[256 * 256];

static _Alignas(16) struct {
  void* buffer;
  uint16_t rows;
  char reserved[6];
} lazy_save = {saved, 2, {0}};

int main(void) {
  if (!layer_supported()) return puts("unsupported") < 0;
  for (int i = 0; i < 40 * 8; ++i) data[i] = 2;
  memset(row, 7, sizeof row);
  void* workspace = aligned_alloc(64, layer_workspace_bytes());
  uint64_t bytes = 0;
  __asm__ volatile(
      SME("smstart za\nmov w12, #1\nldr za[w12, 0], [%1]\nmsr tpidr2_el0, %2\nrdsvl %0, #1")
      : "=r"(bytes)
      : "r"(row), "r"(&lazy_save)
      : "x12", "memory");

  __asm__ volatile("msr fpsr, xzr");
  register double first __asm__("d8") = 1.5;
  register double last __asm__("d15") = 2.5;
  __asm__ volatile("" : "+w"(first), "+w"(last));
  const int status = layer(data, data, out, workspace, NULL);
  __asm__ volatile("" : "+w"(first), "+w"(last));

  uint64_t flags = 1;
  __asm__ volatile("mrs %0, fpsr" : "=r"(flags));
  uint64_t modes = 1;
  uint64_t pending = 1;
  __asm__ volatile(SME("mrs %0, svcr\nmrs %1, tpidr2_el0") : "=r"(modes), "=r"(pending));
  const int is_right = status == 0 && out[0] == 32 && out[40 * 40 - 1] == 32 && first == 1.5 &&
                       last == 2.5 && flags == 0 && modes == 0 && pending == 0 &&
                       saved[bytes] == 7 && saved[2 * bytes - 1] == 7;
  return puts(is_right ? "right" : "wrong") < 0;
}
