#define _GNU_SOURCE
#include "CLinux.h"
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static _Noreturn void keep(int file, int agent, int lifeline) {
    setsid();
    // Not the command's name, so that `pkill mortise` leaves it to do its work.
    prctl(PR_SET_NAME, "view-keeper");
    // The caller has descriptors 0 to 2 open, so none of the arguments is overwritten here.
    if (dup2(file, 0) < 0 || dup2(agent, 1) < 0 || dup2(lifeline, 2) < 0) _exit(1);
    mortise_close_from(3);
    if (write(2, "", 1) != 1) _exit(1);
    struct pollfd ends[] = {{.fd = 1}, {.fd = 2}};
    while (poll(ends, 2, -1) < 0 && errno == EINTR) continue;
    _exit(ftruncate(0, 0) == 0 ? 0 : 1);
}

pid_t mortise_start_keeper(int file, int agent, int lifeline) {
    // Signals stay blocked in the child, where none of the caller's handlers may run.
    sigset_t all, usual;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &usual);
    pid_t keeper = fork();
    if (keeper == 0) keep(file, agent, lifeline);
    int cause = errno;
    sigprocmask(SIG_SETMASK, &usual, NULL);
    errno = cause;
    return keeper;
}
