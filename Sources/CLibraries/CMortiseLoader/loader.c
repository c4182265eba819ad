#include "CLoader.h"
#include <dlfcn.h>

static bool load(struct mortise_library *library) {
    void *first = dlopen(library->files[0], RTLD_NOW);
    void *second = library->files[1] ? dlopen(library->files[1], RTLD_NOW) : first;
    if (!first || !second) return false;
    for (const struct mortise_symbol *symbol = library->symbols; symbol->name; symbol++) {
        *symbol->pointer = dlsym(first, symbol->name) ?: dlsym(second, symbol->name);
        if (!*symbol->pointer) return false;
    }
    return !library->initialize || library->initialize();
}

bool mortise_load(struct mortise_library *library) {
    pthread_mutex_lock(&library->mutex);
    bool is_loaded = library->is_loaded || load(library);
    library->is_loaded = is_loaded;
    pthread_mutex_unlock(&library->mutex);
    return is_loaded;
}
