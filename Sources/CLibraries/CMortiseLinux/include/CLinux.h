// The Linux calls that Swift's Glibc module lacks. Each returns -1 and sets errno on failure.
#pragma once
#include "CLinuxFiles.h"
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <sys/types.h>

/// accept4, giving a socket that is closed on exec.
int mortise_accept(int listener);

/// The credentials of the process at the other end of a Unix socket (SO_PEERCRED).
int mortise_peer(int socket, uid_t *uid, pid_t *pid);

/// Forbids core dumps, and tracing or reading this process's memory by anyone but root. A program that it
/// starts is not affected.
int mortise_forbid_inspection(void);

/// Sets the name that `ps` and `killall` see. /proc/self/comm is root's once inspection is forbidden.
void mortise_set_process_name(const char *name);

/// Forbids core dumps of every program that this process starts, too.
int mortise_forbid_cores_for_good(void);

/// A descriptor that becomes readable once the process has ended.
int mortise_pidfd_open(pid_t pid);

/// A pidfd for the process at the other end of a Unix socket. Fails with ENOPROTOOPT before Linux 6.5.
int mortise_peer_pidfd(int socket);

/// How many processors this process may run on.
int mortise_processor_count(void);

/// Opens a folder with O_PATH, which needs no permission to list it.
int mortise_open_path(const char *folder);

/// Closes every descriptor from `first` on.
void mortise_close_from(int first);

/// An argument of this program's command line, or null if `index` is past the last.
const char *mortise_argument(int index);
