// Starts a plugin. posix_spawn cannot change the user, and between fork and exec only C is safe.
#pragma once
#include <stddef.h>
#include <sys/types.h>

struct mortise_identity {
    uid_t uid;
    gid_t gid;
    size_t group_count;
    const gid_t *groups;
};

/// Runs `arguments[0]` in `/`, in a session of its own, with `streams` as its standard input, output and error, and
/// as `identity` unless that is null. It is killed if the calling thread ends. Returns its ID, or -1.
///
/// If the program cannot be run, the process says why on its standard error and exits with 126.
pid_t mortise_spawn(
    char *const arguments[], char *const environment[], const int streams[3], const struct mortise_identity *identity);

/// Makes a pipe whose ends are closed on exec.
int mortise_pipe(int ends[2]);
