// One HTTP request through libcurl, whose options Swift cannot set, since they are variadic. The library is loaded at
// its first use, so that an agent with no managed vault does not keep it and its thirty dependencies in memory.
#pragma once
#include <stdbool.h>
#include <stddef.h>

struct mortise_http {
    const char *url;
    /// The whole Content-Type line of a POST, or null for a GET.
    const char *content_type;
    const void *body;
    size_t body_size;
    /// Whether plain HTTP is allowed. Such a request never goes through a proxy.
    bool is_plain;
    /// Certificates to trust in place of libcurl's own file, or null. Its folder of them still counts.
    const char *trusted_file;
    /// How long connecting may take, how long nothing may move after that, and how long it all may take.
    long connect_ms, stall_seconds, total_ms;
    void *context;
    /// Takes part of the answer. False gives up.
    bool (*receive)(void *context, const void *bytes, size_t size);
    /// Asked at least once a second. False gives up.
    bool (*proceed)(void *context);
    char error[256];
};

/// A handle, which keeps its connection open between requests. Null if libcurl is not installed.
void *mortise_http_open(void);
void mortise_http_close(void *handle);

/// Returns the answer's status, or 0 with the cause in `error`. It follows no redirect.
long mortise_http_perform(void *handle, struct mortise_http *request);
