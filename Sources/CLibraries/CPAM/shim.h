// All of libc and libpam that the PAM module uses, since Embedded Swift has no Glibc module. Needs _GNU_SOURCE.
#pragma once
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pwd.h>
#include <security/pam_ext.h>
#include <security/pam_modules.h>
#include <shadow.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

// What follows is variadic, a macro or a transparent union in C, and so cannot be called from Swift.

static inline int mortise_errno(void) { return errno; }

static inline int mortise_open_to_read(const char *path) { return open(path, O_RDONLY | O_CLOEXEC); }

static inline int mortise_connect(int socket, const struct sockaddr_un *address) {
    return connect(socket, (const struct sockaddr *)address, sizeof *address);
}

static inline void mortise_log(const pam_handle_t *handle, int priority, const char *event, const char *detail) {
    pam_syslog(handle, priority, "%s%s", event, detail);
}

static inline int mortise_converse(pam_handle_t *handle, int style, char **answer, const char *text) {
    return pam_prompt(handle, style, answer, "%s", text);
}
