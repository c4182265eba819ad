#include "CBus.h"
#include <dlfcn.h>

int mortise_load_bus_library(struct mortise_bus_library *library) {
    void *handle = dlopen("libsystemd.so.0", RTLD_NOW | RTLD_LOCAL);
    if (!handle) return -1;
#define MORTISE_FIND(name) \
    if (!(library->name = dlsym(handle, "sd_bus_" #name))) return -1;
    MORTISE_BUS_FUNCTIONS(MORTISE_FIND)
    return 0;
}
