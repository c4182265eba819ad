// sd-bus, loaded on demand: libsystemd brings six more libraries, which a machine without a bus should not pay for.
#pragma once
#include <systemd/sd-bus.h>

#define MORTISE_BUS_FUNCTIONS(each) \
    each(new) each(set_address) each(set_bus_client) each(start) each(close_unref) \
    each(get_fd) each(get_events) each(process) each(send) \
    each(message_new_method_call) each(message_append_basic) each(message_unref) \
    each(message_get_sender) each(message_get_path) each(message_get_reply_cookie) \
    each(message_is_signal) each(message_is_method_error) \
    each(message_read_basic) each(message_enter_container) each(message_exit_container) each(message_skip)

/// Each member is the function of its name, less `sd_bus_`, with the type that the header gives it.
struct mortise_bus_library {
#define MORTISE_MEMBER(name) __typeof__(sd_bus_##name) *name;
    MORTISE_BUS_FUNCTIONS(MORTISE_MEMBER)
#undef MORTISE_MEMBER
};

/// Fills in every member, or returns -1. The library then stays loaded.
int mortise_load_bus_library(struct mortise_bus_library *library);
