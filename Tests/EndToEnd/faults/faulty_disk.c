// Preloaded into an agent, it asks faulty_disk.py before each call that changes a file, and does as it is told.
//
// The question is "CALL INODE PATH", and the answer an errno, 0 to go ahead, or SHORT. The connection stays open
// until the call is over, so that the other end sees one call at a time.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { SHORT = -1 };

struct turn {
    int line, answer;
};

static struct turn ask(const char *call, ino_t inode, const char *path) {
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", getenv("FAULTY_DISK"));
    char question[PATH_MAX + 64];
    int length = snprintf(question, sizeof question, "%s %lu %s", call, (unsigned long)inode, path);
    struct turn turn = {socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), 0};
    if (connect(turn.line, (struct sockaddr *)&address, sizeof address) != 0) abort();
    if (send(turn.line, question, length, MSG_NOSIGNAL) != length) abort();
    if (TEMP_FAILURE_RETRY(recv(turn.line, &turn.answer, sizeof turn.answer, 0)) != sizeof turn.answer) abort();
    return turn;
}

static const struct turn unasked = {-1, 0};

static struct turn ask_of_file(const char *call, int file) {
    struct stat status;
    if (fstat(file, &status) != 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))) return unasked;
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) < 0) abort();
    return ask(call, status.st_ino, path);
}

static int exists(const char *path) { return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0; }

static struct turn ask_of_opening(const char *path, int flags) {
    if (!exists(path)) return flags & O_CREAT ? ask("create", 0, path) : unasked;
    return (flags & O_ACCMODE) == O_RDONLY ? unasked : ask("open", 0, path);
}

static long end(struct turn turn, long result) {
    int cause = turn.answer > 0 ? turn.answer : errno;
    if (turn.line >= 0) close(turn.line);
    errno = cause;
    return result;
}

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define OBEY(question, call)        \
    struct turn turn = question;    \
    return end(turn, turn.answer > 0 ? -1 : (call))
#define PART(count) (turn.answer == SHORT ? ((count) + 1) / 2 : (count))

#define OPEN(name)                                                             \
    int name(const char *path, int flags, ...) {                               \
        va_list rest;                                                          \
        va_start(rest, flags);                                                 \
        mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;              \
        va_end(rest);                                                          \
        OBEY(ask_of_opening(path, flags), REAL(name)(path, flags, mode));      \
    }
OPEN(open)
OPEN(open64)

ssize_t write(int file, const void *bytes, size_t count) {
    OBEY(ask_of_file("write", file), REAL(write)(file, bytes, PART(count)));
}
ssize_t pwrite(int file, const void *bytes, size_t count, off_t offset) {
    OBEY(ask_of_file("write", file), REAL(pwrite)(file, bytes, PART(count), offset));
}
ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) { return pwrite(file, bytes, count, offset); }

int ftruncate(int file, off_t size) { OBEY(ask_of_file("truncate", file), REAL(ftruncate)(file, size)); }
int ftruncate64(int file, off64_t size) { return ftruncate(file, size); }

int posix_fallocate(int file, off_t offset, off_t count) {
    struct turn turn = ask_of_file("allocate", file);
    return end(turn, turn.answer > 0 ? turn.answer : REAL(posix_fallocate)(file, offset, count));
}

// What lasts is the other end's to say, so nothing need wait for the real disk.
int fsync(int file) { OBEY(ask_of_file("sync", file), 0); }
int fdatasync(int file) { return fsync(file); }
int sync_file_range(int file, off64_t offset, off64_t count, unsigned flags) { OBEY(ask_of_file("flush", file), 0); }

int rename(const char *old, const char *new) { OBEY(ask("rename", 0, new), REAL(rename)(old, new)); }
int link(const char *old, const char *new) { OBEY(ask("link", 0, new), REAL(link)(old, new)); }
int mkdir(const char *path, mode_t mode) { OBEY(ask("mkdir", 0, path), REAL(mkdir)(path, mode)); }
int unlink(const char *path) { OBEY(exists(path) ? ask("unlink", 0, path) : unasked, REAL(unlink)(path)); }
int rmdir(const char *path) { OBEY(ask("rmdir", 0, path), REAL(rmdir)(path)); }
