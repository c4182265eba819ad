// Regular expressions for the match rules of logins. Other managers write them in JavaScript's syntax, which PCRE2
// accepts, and PCRE2 can limit a search's work. It is loaded at first use, since few vaults have such a rule.
#pragma once
#include <stddef.h>
#include <stdint.h>

enum __attribute__((enum_extensibility(closed))) mortise_search {
    mortise_search_found,
    mortise_search_not_found,
    /// The pattern is invalid, or the search exceeded its limit of steps.
    mortise_search_failed,
    mortise_search_no_library,
};

/// Searches for `pattern` anywhere in `text`, ignoring case, in at most `steps` steps.
enum mortise_search mortise_search(const uint8_t *pattern, size_t pattern_size, const uint8_t *text, size_t text_size,
                                   uint32_t steps);
