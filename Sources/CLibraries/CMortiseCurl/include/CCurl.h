// One HTTP request through libcurl, whose options Swift cannot set, since they are variadic. The library is loaded at
// its first use, so that an agent with no managed vault does not keep it and its thirty dependencies in memory.
#pragma once
#include <stdbool.h>
#include <stddef.h>

struct mortise_http {
    const char *url;
    /// The whole Content-Type line of a POST, or null for a GET.
    const char *content_type;
    /// The whole Authorization line of a GET, or null.
    const char *authorization;
    const void *body;
    size_t body_size;
    /// Whether plain HTTP is allowed. Such a request never goes through a proxy.
    bool is_plain;
    /// A file of certificates to trust instead of libcurl's own file, or null. Its own folder still applies.
    const char *trusted_file;
    /// The time limits for connecting, for a stalled transfer, and for the whole request.
    long connect_ms, stall_seconds, total_ms;
    void *context;
    /// Called with each part of the response. Returning false aborts the request.
    bool (*receive)(void *context, const void *bytes, size_t size);
    /// Called at least once a second. Returning false aborts the request.
    bool (*proceed)(void *context);
    char error[256];
};

/// Returns a handle that keeps its connection open between requests, or null if libcurl is not installed.
void *mortise_http_open(void);
void mortise_http_close(void *handle);

/// Returns the HTTP status, or 0 with the cause in `error`. Redirects are not followed.
long mortise_http_perform(void *handle, struct mortise_http *request);
