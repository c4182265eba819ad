#include "CPSL.h"
#include "CLoader.h"

static struct mortise_psl psl;
static __typeof__(psl_latest) *latest;

static bool load_list(void) { return (psl.list = latest(NULL)) != NULL; }

MORTISE_LIBRARY(library,
    MORTISE_SYMBOL(latest, "psl_latest") MORTISE_SYMBOL(psl.registrable_domain, "psl_registrable_domain")
    MORTISE_SYMBOL(psl.to_ascii, "idn2_lookup_u8") MORTISE_SYMBOL(psl.free_ascii, "idn2_free"),
    .files = {"libpsl.so.5", "libidn2.so.0"}, .initialize = load_list);

const struct mortise_psl *mortise_load_psl(void) { return mortise_load(&library) ? &psl : NULL; }
