// The X11 client library. Only the process that holds the clipboard loads it, so an agent needs none.
#pragma once
#include <xcb/xcb.h>

// clang-format off
#define MORTISE_XCB_FUNCTIONS(X) \
    X(connect) X(connection_has_error) X(get_file_descriptor) X(flush) X(poll_for_event) X(send_event) \
    X(get_setup) X(setup_roots_iterator) X(generate_id) X(create_window) X(change_property) \
    X(intern_atom) X(intern_atom_reply) \
    X(set_selection_owner) X(get_selection_owner) X(get_selection_owner_reply)
// clang-format on

struct mortise_xcb {
#define X(name) __typeof__(xcb_##name) *name;
    MORTISE_XCB_FUNCTIONS(X)
#undef X
};

/// Returns the functions, or null if libxcb is not installed.
const struct mortise_xcb *mortise_load_xcb(void);
