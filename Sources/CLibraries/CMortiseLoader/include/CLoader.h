// Loads a shared library at its first use, so that a program that never needs it also runs where it is not installed.
#pragma once
#include <pthread.h>
#include <stdbool.h>

struct mortise_library {
    /// The sonames to open. A symbol may be in either.
    const char *files[2];
    /// Each symbol's name, and the pointer that receives its address. A null name ends the list.
    const struct mortise_symbol { const char *name; void **pointer; } *symbols;
    /// Optional. It runs once all symbols are found, and returns whether the library is usable.
    bool (*initialize)(void);
    pthread_mutex_t mutex;
    bool is_loaded;
};

#define MORTISE_SYMBOL(pointer, name) {name, (void **)&pointer},

/// Defines `variable` from a run of MORTISE_SYMBOLs, then `.files` and perhaps `.initialize`.
#define MORTISE_LIBRARY(variable, list, ...) \
    static struct mortise_library variable = { \
        .symbols = (const struct mortise_symbol[]){list{0}}, .mutex = PTHREAD_MUTEX_INITIALIZER, __VA_ARGS__}

/// Returns whether the library is loaded, with every symbol. It then stays loaded. Any thread may call this.
///
/// A failure is not remembered, so installing the library takes no restart.
bool mortise_load(struct mortise_library *library);
