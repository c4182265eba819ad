#include "CTSS.h"
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

static struct mortise_tss functions;
static bool loaded;
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;

static bool load(void) {
    void *esys = dlopen("libtss2-esys.so.0", RTLD_NOW), *loader = dlopen("libtss2-tctildr.so.0", RTLD_NOW);
    if (!esys || !loader) return false;
#define X(prefix, name) \
    if (!(functions.name = dlsym(esys, #prefix #name)) && !(functions.name = dlsym(loader, #prefix #name))) return false;
    MORTISE_TSS_FUNCTIONS(X)
#undef X
    return true;
}

const struct mortise_tss *mortise_load_tss(void) {
    // A failure is not remembered, so installing the libraries takes no restart.
    pthread_mutex_lock(&loading);
    bool ready = loaded = loaded || load();
    pthread_mutex_unlock(&loading);
    return ready ? &functions : NULL;
}
