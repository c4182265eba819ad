#include "CCurl.h"
#include "CLoader.h"
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <stdio.h>

#define FUNCTIONS(each) \
    each(global_init) each(easy_init) each(easy_cleanup) each(easy_reset) each(easy_setopt) each(easy_perform) \
    each(easy_getinfo) each(easy_strerror)
#define DECLARE(name) __typeof__(curl_##name) *name;
#define SYMBOL(name) MORTISE_SYMBOL(curl.name, "curl_" #name)

static struct { FUNCTIONS(DECLARE) } curl;

static bool initialize(void) { return curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK; }

MORTISE_LIBRARY(library, FUNCTIONS(SYMBOL), .files = {"libcurl.so.4"}, .initialize = initialize);

void *mortise_http_open(void) { return mortise_load(&library) ? curl.easy_init() : NULL; }

void mortise_http_close(void *handle) { curl.easy_cleanup(handle); }

static size_t receive(char *bytes, size_t one, size_t size, void *context) {
    struct mortise_http *request = context;
    return request->receive(request->context, bytes, size) ? size : 0;
}

static int progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent) {
    struct mortise_http *request = context;
    return !request->proceed(request->context);
}

long mortise_http_perform(void *handle, struct mortise_http *request) {
    _Static_assert(sizeof request->error >= CURL_ERROR_SIZE, "libcurl fills that much");
    // The empty Expect header keeps libcurl from waiting a second for "100 Continue" before it sends a large body.
    struct curl_slist expect = {"Expect:", NULL}, type = {(char *)request->content_type, &expect};
    struct curl_slist authorization = {(char *)request->authorization, NULL};
    CURLcode code = CURLE_OK;
#define SET(option, value) code = code ? code : curl.easy_setopt(handle, CURLOPT_##option, value)
    SET(ERRORBUFFER, request->error);
    SET(URL, request->url);
    SET(PROTOCOLS_STR, request->is_plain ? "http" : "https");
    SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    if (request->is_plain) SET(PROXY, "");
    if (request->trusted_file) SET(CAINFO, request->trusted_file);
    SET(NOSIGNAL, 1L);
    SET(CONNECTTIMEOUT_MS, request->connect_ms);
    SET(TIMEOUT_MS, request->total_ms);
    SET(LOW_SPEED_LIMIT, 1L);
    SET(LOW_SPEED_TIME, request->stall_seconds);
    SET(WRITEFUNCTION, receive);
    SET(WRITEDATA, request);
    SET(XFERINFOFUNCTION, progress);
    SET(XFERINFODATA, request);
    SET(NOPROGRESS, 0L);
    if (request->content_type) {
        SET(HTTPHEADER, &type);
        SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
        SET(POSTFIELDS, request->body);
    } else if (request->authorization) {
        SET(HTTPHEADER, &authorization);
    }
    long status = 0;
    code = code ? code : curl.easy_perform(handle);
    code = code ? code : curl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    if (code && !request->error[0]) snprintf(request->error, sizeof request->error, "%s", curl.easy_strerror(code));
    // The options point into this stack frame, so the handle must not keep them.
    curl.easy_reset(handle);
    return code ? 0 : status;
}
