#include "CBus.h"
#include "CLoader.h"

static struct mortise_bus_library bus;

#define SYMBOL(name) MORTISE_SYMBOL(bus.name, "sd_bus_" #name)
MORTISE_LIBRARY(library, MORTISE_BUS_FUNCTIONS(SYMBOL), .files = {"libsystemd.so.0"});

const struct mortise_bus_library *mortise_load_bus(void) { return mortise_load(&library) ? &bus : NULL; }
