#include "CPCRE2.h"
#include "CLoader.h"

// The little of libpcre2-8's interface that is used here, under the names that pcre2api(3) gives it.
enum { ALLOW_EMPTY_CLASS = 0x1, ALT_BSUX = 0x2, AUTO_CALLOUT = 0x4, CASELESS = 0x8, DOLLAR_ENDONLY = 0x10 };
enum { ERROR_NOMATCH = -1, ERROR_CALLOUT = -37 };

static struct {
    void *(*compile)(const uint8_t *, size_t, uint32_t, int *, size_t *, void *);
    int (*match)(const void *, const uint8_t *, size_t, size_t, uint32_t, void *, void *);
    void *(*match_data_create)(uint32_t, void *);
    void *(*match_context_create)(void *);
    int (*set_callout)(void *, int (*)(void *, void *), void *);
    void (*code_free)(void *), (*match_data_free)(void *), (*match_context_free)(void *);
} pcre2;

#define SYMBOL(name) MORTISE_SYMBOL(pcre2.name, "pcre2_" #name "_8")
MORTISE_LIBRARY(library,
    SYMBOL(compile) SYMBOL(match) SYMBOL(match_data_create) SYMBOL(match_context_create) SYMBOL(set_callout)
    SYMBOL(code_free) SYMBOL(match_data_free) SYMBOL(match_context_free),
    .files = {"libpcre2-8.so.0"});

// PCRE2's own limit starts anew at each position in the text, so steps are counted here.
static int take_step(void *position, void *steps_left) {
    (void)position;
    return (*(uint32_t *)steps_left)-- == 0 ? ERROR_CALLOUT : 0;
}

enum mortise_search mortise_search(const uint8_t *pattern, size_t pattern_size, const uint8_t *text, size_t text_size,
                                   uint32_t steps) {
    if (!mortise_load(&library)) return mortise_search_no_library;

    int error;
    size_t offset;
    uint32_t options = ALLOW_EMPTY_CLASS | ALT_BSUX | AUTO_CALLOUT | CASELESS | DOLLAR_ENDONLY;
    void *code = pcre2.compile(pattern, pattern_size, options, &error, &offset, NULL);
    void *data = pcre2.match_data_create(1, NULL);
    void *context = pcre2.match_context_create(NULL);
    enum mortise_search outcome = mortise_search_failed;
    if (code && data && context) {
        pcre2.set_callout(context, take_step, &steps);
        int result = pcre2.match(code, text, text_size, 0, 0, data, context);
        if (result >= 0) outcome = mortise_search_found;
        if (result == ERROR_NOMATCH) outcome = mortise_search_not_found;
    }
    pcre2.match_context_free(context);
    pcre2.match_data_free(data);
    pcre2.code_free(code);
    return outcome;
}
