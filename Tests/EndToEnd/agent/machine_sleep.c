// Preloaded, it stages a suspend: CLOCK_BOOTTIME runs ahead by a second for each byte of the file that SLEPT names.
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int status = (int)syscall(SYS_clock_gettime, clock, time);
    const char *path = getenv("SLEPT");
    struct stat file;
    if (status == 0 && clock == CLOCK_BOOTTIME && path && stat(path, &file) == 0) time->tv_sec += file.st_size;
    return status;
}
