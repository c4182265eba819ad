// All of libc that the libraries in Embedded Swift use, since that has no Glibc module. Needs _GNU_SOURCE.
#pragma once
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// What follows is variadic, a macro, a variable or a transparent union in C, and so cannot be called from Swift.

static inline int mortise_errno(void) { return errno; }

static inline char **mortise_environment(void) { return environ; }

static inline int mortise_open_to_read(const char *path) { return open(path, O_RDONLY | O_CLOEXEC); }

static inline int mortise_open_path(const char *path) { return open(path, O_PATH | O_CLOEXEC); }

static inline int mortise_duplicate(int file) { return fcntl(file, F_DUPFD_CLOEXEC, 3); }

static inline int mortise_connect(int socket, const struct sockaddr_un *address) {
    return connect(socket, (const struct sockaddr *)address, sizeof *address);
}
