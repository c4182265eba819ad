// What the PAM module uses beyond the libraries' common C. Needs _GNU_SOURCE.
#pragma once
#include "../CLibc/shim.h"
#include <arpa/inet.h>
#include <security/pam_ext.h>
#include <security/pam_modules.h>
#include <shadow.h>
#include <strings.h>
#include <sys/random.h>
#include <syslog.h>

// These are variadic in C, and so cannot be called from Swift.

static inline void mortise_log(const pam_handle_t *handle, int priority, const char *event, const char *detail) {
    pam_syslog(handle, priority, "%s%s", event, detail);
}

static inline int mortise_converse(pam_handle_t *handle, int style, char **answer, const char *text) {
    return pam_prompt(handle, style, answer, "%s", text);
}
