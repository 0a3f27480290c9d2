/* The words in which a processor says what it has. This is C, as exported libraries ask too. */
#ifndef TILETUNE_FEATURE_WORDS_H
#define TILETUNE_FEATURE_WORDS_H

#include <stdint.h>

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

/* Of x86's CPUID, by leaf and register. On ARM only the system may read them, and passes them on.
 */
enum { kLeaf1Ecx, kLeaf7Ebx, kLeaf7Ecx, kLeaf7Edx, kLeaf7Sub1Eax, kFeatureWords };
enum { kHwcap, kHwcap2 };

/* The words must be 0 at first. */
static inline void ReadFeatureWords(uintptr_t* words) {
#if defined(__x86_64__)
  unsigned a = 0, b = 0, c = 0, d = 0;
  __get_cpuid(1, &a, &b, &c, &d);
  words[kLeaf1Ecx] = c;
  if ((c & bit_OSXSAVE) == 0 || (c & bit_AVX) == 0) return;

  /* A vector register is of no use unless the system saves it. */
  unsigned saved = 0;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if ((saved & 0x06) != 0x06 || __get_cpuid_count(7, 0, &a, &b, &c, &d) == 0) return;
  words[kLeaf7Ebx] = (saved & 0xe0) == 0xe0 ? b : b & ~(unsigned)bit_AVX512F;
  words[kLeaf7Ecx] = c;
  words[kLeaf7Edx] = d;
  __get_cpuid_count(7, 1, &a, &b, &c, &d);
  words[kLeaf7Sub1Eax] = a;
#else
  words[kHwcap] = getauxval(AT_HWCAP);
  words[kHwcap2] = getauxval(AT_HWCAP2);
#endif
}

#endif
