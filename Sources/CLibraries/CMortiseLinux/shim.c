#define _GNU_SOURCE
#include "CLinux.h"
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

int mortise_accept(int listener) { return accept4(listener, NULL, NULL, SOCK_CLOEXEC); }

int mortise_peer(int socket, uid_t *uid, pid_t *pid) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return -1;
    *uid = peer.uid;
    *pid = peer.pid;
    return 0;
}

void mortise_set_process_name(const char *name) { prctl(PR_SET_NAME, name, 0, 0, 0); }

int mortise_forbid_inspection(void) { return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0); }

int mortise_forbid_cores_for_good(void) { return setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); }

int mortise_pidfd_open(pid_t pid) { return (int)syscall(SYS_pidfd_open, pid, 0); }

int mortise_peer_pidfd(int socket) {
    int process;
    socklen_t size = sizeof process;
    return getsockopt(socket, SOL_SOCKET, SO_PEERPIDFD, &process, &size) == 0 ? process : -1;
}

int mortise_processor_count(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : (int)sysconf(_SC_NPROCESSORS_ONLN);
}

int mortise_open_path(const char *folder) { return open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC); }

void mortise_close_from(int first) { closefrom(first); }
