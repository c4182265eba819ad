#define _GNU_SOURCE
#include "CSpawn.h"
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static _Noreturn void give_up(void) {
    const char *cause = strerrordesc_np(errno);
    if (cause) (void)!write(STDERR_FILENO, cause, strlen(cause));
    _exit(126);
}

// It may share its parent's memory, so it only makes system calls.
static _Noreturn void become_plugin(
    char *const arguments[], char *const environment[], const int streams[3], const struct mortise_identity *identity,
    pid_t parent) {
    for (int number = 0; number < 3; number++) {
        if (dup2(streams[number], number) < 0) give_up();
    }
    closefrom(3);
    if (setsid() < 0 || chdir("/") != 0) give_up();
    if (identity) {
        if (setgroups(identity->group_count, identity->groups) != 0) give_up();
        if (setgid(identity->gid) != 0 || setuid(identity->uid) != 0) give_up();
    }
    // Set after the change of user, which would clear the parent-death signal.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) give_up();

    // Ignored and blocked signals would outlast the exec.
    for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(arguments[0], arguments, environment);
    give_up();
}

pid_t mortise_spawn(
    char *const arguments[], char *const environment[], const int streams[3], const struct mortise_identity *identity) {
    // None of the parent's handlers may run in the child.
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    // vfork saves two milliseconds. But a child that becomes another user must not share the agent's memory.
    pid_t parent = getpid(), child = identity ? fork() : vfork();
    if (child == 0) become_plugin(arguments, environment, streams, identity, parent);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    return child;
}

int mortise_pipe(int ends[2]) { return pipe2(ends, O_CLOEXEC); }
