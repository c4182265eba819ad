#include "CXCB.h"
#include <dlfcn.h>

const struct mortise_xcb *mortise_load_xcb(void) {
    static struct mortise_xcb functions;
    void *library = dlopen("libxcb.so.1", RTLD_NOW);
    if (!library) return NULL;
#define X(name) \
    if (!(functions.name = dlsym(library, "xcb_" #name))) return NULL;
    MORTISE_XCB_FUNCTIONS(X)
#undef X
    return &functions;
}
