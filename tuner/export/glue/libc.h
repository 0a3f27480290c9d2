/* What the glue needs of a C library, as glibc and Android's both have it. So it can be compiled
 * for any system with none of that system's headers. */
#ifndef TILETUNE_GLUE_LIBC_H
#define TILETUNE_GLUE_LIBC_H

#include <stdarg.h>
#include <stddef.h>

#ifdef __ANDROID__
#define __errno_location __errno
#endif
int* __errno_location(void);
#define errno (*__errno_location())
enum { ENOMEM = 12, EINVAL = 22 };
char* strerror(int error);

void* calloc(size_t count, size_t size);
int posix_memalign(void** memory, size_t alignment, size_t size);
void free(void* memory);

#define memcpy __builtin_memcpy
#define memmove __builtin_memmove
#define memset __builtin_memset
int memcmp(const void* a, const void* b, size_t size);
int strcmp(const char* a, const char* b);
int strncmp(const char* a, const char* b, size_t size);
size_t strlen(const char* text);
unsigned long strtoul(const char* text, char** end, int base);
int snprintf(char* text, size_t size, const char* format, ...);
int vsnprintf(char* text, size_t size, const char* format, va_list arguments);

typedef struct FILE FILE;
FILE* fopen(const char* path, const char* mode);
int fscanf(FILE* file, const char* format, ...);
size_t fread(void* to, size_t size, size_t count, FILE* file);
size_t fwrite(const void* from, size_t size, size_t count, FILE* file);
int fclose(FILE* file);
int rename(const char* from, const char* to);
int remove(const char* path);
int mkdir(const char* path, unsigned mode);

enum { O_RDONLY = 0, O_CLOEXEC = 02000000, SEEK_END = 2 };
int open(const char* path, int flags, ...);
long lseek(int file, long offset, int from);
int close(int file);

enum { PROT_READ = 1, PROT_WRITE = 2, MAP_PRIVATE = 2, MAP_ANONYMOUS = 0x20, MADV_DONTNEED = 4 };
#define MAP_FAILED ((void*)-1)
void* mmap(void* address, size_t size, int access, int flags, int file, long offset);
int munmap(void* address, size_t size);
int madvise(void* address, size_t size, int advice);

enum { RTLD_LAZY = 1 };
void* dlopen(const char* name, int flags);
void* dlsym(void* library, const char* name);

enum { CLOCK_MONOTONIC = 1 };
struct timespec {
  long tv_sec;
  long tv_nsec;
};
int clock_gettime(int clock, struct timespec* time);

enum { AT_HWCAP = 16, AT_HWCAP2 = 26 };
unsigned long getauxval(unsigned long type);
int getpid(void);

typedef unsigned long pthread_t;
int pthread_create(pthread_t* thread, const void* attributes, void* (*run)(void*), void* argument);
int pthread_join(pthread_t thread, void** result);

/* No system's is larger. */
typedef struct {
  long long room[8];
} pthread_mutex_t;
#define PTHREAD_MUTEX_INITIALIZER {{0}}
int pthread_mutex_init(pthread_mutex_t* mutex, const void* attributes);
int pthread_mutex_destroy(pthread_mutex_t* mutex);
int pthread_mutex_lock(pthread_mutex_t* mutex);
int pthread_mutex_unlock(pthread_mutex_t* mutex);

typedef int pthread_once_t;
enum { PTHREAD_ONCE_INIT };
int pthread_once(pthread_once_t* once, void (*run)(void));

typedef unsigned pthread_key_t;
int pthread_key_create(pthread_key_t* key, void (*destroy)(void*));
void* pthread_getspecific(pthread_key_t key);
int pthread_setspecific(pthread_key_t key, const void* value);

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
