/* What the glue needs of a C library, as glibc and Android's both have it. So it can be compiled
 * for any system with none of that system's headers. */
#ifndef TILETUNE_GLUE_LIBC_H
#define TILETUNE_GLUE_LIBC_H

#include <stddef.h>

#ifdef __ANDROID__
#define __errno_location __errno
#endif
int* __errno_location(void);
#define errno (*__errno_location())
enum { ENOMEM = 12, EINVAL = 22 };

void* calloc(size_t count, size_t size);
int posix_memalign(void** memory, size_t alignment, size_t size);
void free(void* memory);

typedef struct FILE FILE;
FILE* fopen(const char* path, const char* mode);
int fscanf(FILE* file, const char* format, ...);
int fclose(FILE* file);
int snprintf(char* text, size_t size, const char* format, ...);

enum { AT_HWCAP = 16, AT_HWCAP2 = 26 };
unsigned long getauxval(unsigned long type);

typedef unsigned long pthread_t;
int pthread_create(pthread_t* thread, const void* attributes, void* (*run)(void*), void* argument);
int pthread_join(pthread_t thread, void** result);

enum { CPU_SETSIZE = 1024 };
typedef struct {
  _Alignas(long) unsigned char bits[CPU_SETSIZE / 8];
} cpu_set_t;
#define CPU_ZERO(set) (*(set) = (cpu_set_t){{0}})
#define CPU_SET(core, set) ((set)->bits[(core) / 8] |= 1 << (core) % 8)
#define CPU_ISSET(core, set) ((set)->bits[(core) / 8] >> (core) % 8 & 1)
int sched_getaffinity(int thread, size_t size, cpu_set_t* cores);
int sched_setaffinity(int thread, size_t size, const cpu_set_t* cores);
int sched_yield(void);

#if defined(__x86_64__)
enum { SYS_getpid = 39, SYS_gettid = 186, SYS_futex = 202 };
#elif defined(__aarch64__)
enum { SYS_getpid = 172, SYS_gettid = 178, SYS_futex = 98 };
#else
enum { SYS_getpid = 20, SYS_gettid = 224, SYS_futex = 240 };
#endif
enum { FUTEX_WAIT_PRIVATE = 128, FUTEX_WAKE_PRIVATE = 129 };
long syscall(long number, ...);

#endif
