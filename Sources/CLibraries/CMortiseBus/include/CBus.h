// sd-bus, loaded at first use: libsystemd brings six more libraries, which a machine without a bus need not load.
#pragma once
#include <systemd/sd-bus.h>

#define MORTISE_BUS_FUNCTIONS(each) \
    each(new) each(set_address) each(set_bus_client) each(start) each(close_unref) \
    each(get_fd) each(get_events) each(process) each(send) each(call) each(flush) each(error_set) each(error_free) \
    each(message_new_method_return) each(message_new_method_error) each(message_new_signal) \
    each(message_set_destination) each(message_append_array) each(message_open_container) each(message_close_container) \
    each(message_get_interface) each(message_get_member) each(message_get_signature) each(message_get_error) \
    each(message_peek_type) each(message_read_array) \
    each(message_new_method_call) each(message_append_basic) each(message_unref) \
    each(message_get_sender) each(message_get_path) each(message_get_reply_cookie) \
    each(message_is_signal) each(message_is_method_call) \
    each(message_read_basic) each(message_enter_container) each(message_exit_container) each(message_skip)

/// Each member points to the function of that name with the prefix `sd_bus_`.
struct mortise_bus_library {
#define MORTISE_MEMBER(name) __typeof__(sd_bus_##name) *name;
    MORTISE_BUS_FUNCTIONS(MORTISE_MEMBER)
#undef MORTISE_MEMBER
};

/// Returns the functions, or null if libsystemd is not installed.
const struct mortise_bus_library *mortise_load_bus(void);
