#include "CPSL.h"
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

static struct mortise_psl library;
static bool loaded;
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;

static bool load(void) {
    void *psl = dlopen("libpsl.so.5", RTLD_NOW), *idn = dlopen("libidn2.so.0", RTLD_NOW);
    __typeof__(psl_latest) *latest;
    return psl && idn && (library.registrable_domain = dlsym(psl, "psl_registrable_domain")) &&
           (library.to_ascii = dlsym(idn, "idn2_lookup_u8")) && (library.free_ascii = dlsym(idn, "idn2_free")) &&
           (latest = dlsym(psl, "psl_latest")) && (library.list = latest(NULL));
}

const struct mortise_psl *mortise_load_psl(void) {
    // A failure is not remembered, so installing the libraries takes no restart.
    pthread_mutex_lock(&loading);
    bool ready = loaded = loaded || load();
    pthread_mutex_unlock(&loading);
    return ready ? &library : NULL;
}
