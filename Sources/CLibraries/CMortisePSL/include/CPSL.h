// The Public Suffix List and international names. They are loaded at their first use, so that an agent which never
// meets an address does not keep them in memory.
#pragma once
#include <arpa/inet.h>
#include <idn2.h>
#include <libpsl.h>

struct mortise_psl {
    /// The newer of libpsl's own list and the distribution's.
    const psl_ctx_t *list;
    __typeof__(psl_registrable_domain) *registrable_domain;
    __typeof__(idn2_lookup_u8) *to_ascii;
    __typeof__(idn2_free) *free_ascii;
};

/// Returns the list and the functions, or null if any of them is not installed.
const struct mortise_psl *mortise_load_psl(void);
