// Preloaded into a program, this makes every file system look like NFS.

#include <linux/magic.h>
#include <sys/vfs.h>

// NOLINTNEXTLINE(readability-*): the C library's own name and signature.
extern "C" int statfs(const char* /*path*/, struct statfs* system) {
  *system = {.f_type = NFS_SUPER_MAGIC};
  return 0;
}
