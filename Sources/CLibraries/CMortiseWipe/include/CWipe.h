#pragma once
#include <stddef.h>

/// Zeroes memory in a way that the compiler may not optimise out.
void mortise_wipe(void *bytes, size_t count);
