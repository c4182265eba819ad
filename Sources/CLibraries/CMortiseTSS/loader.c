#include "CTSS.h"
#include "CLoader.h"

static struct mortise_tss tss;

#define SYMBOL(prefix, name) MORTISE_SYMBOL(tss.name, #prefix #name)
MORTISE_LIBRARY(library, MORTISE_TSS_FUNCTIONS(SYMBOL), .files = {"libtss2-esys.so.0", "libtss2-tctildr.so.0"});

const struct mortise_tss *mortise_load_tss(void) { return mortise_load(&library) ? &tss : NULL; }
