// Regular expressions for the match rules of logins. PCRE2 reads JavaScript's syntax, in which other managers have
// them, and can bound the work of a search. It is loaded at its first use, since few vaults have such a rule.
#pragma once
#include <stddef.h>
#include <stdint.h>

enum __attribute__((enum_extensibility(closed))) mortise_search {
    mortise_search_found,
    mortise_search_not_found,
    /// The pattern is not valid, or the search took more than its steps.
    mortise_search_failed,
    mortise_search_no_library,
};

/// Looks for `pattern` anywhere in `text`, in either case.
enum mortise_search mortise_search(const uint8_t *pattern, size_t pattern_size, const uint8_t *text, size_t text_size,
                                   uint32_t steps);
