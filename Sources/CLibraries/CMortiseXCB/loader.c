#include "CXCB.h"
#include "CLoader.h"

static struct mortise_xcb xcb;

#define SYMBOL(name) MORTISE_SYMBOL(xcb.name, "xcb_" #name)
MORTISE_LIBRARY(library, MORTISE_XCB_FUNCTIONS(SYMBOL), .files = {"libxcb.so.1"});

const struct mortise_xcb *mortise_load_xcb(void) { return mortise_load(&library) ? &xcb : NULL; }
