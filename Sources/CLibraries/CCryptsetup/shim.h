// What the LUKS2 token uses beyond the libraries' common C. libcryptsetup itself reads its JSON with json-c.
#pragma once
#include <json-c/json.h>
#include <libcryptsetup.h>

// This is variadic in C, and so cannot be called from Swift. libcryptsetup ends the line of an error itself.
static inline void mortise_tell(struct crypt_device *device, int level, const char *one, const char *two) {
    crypt_logf(device, level, level == CRYPT_LOG_NORMAL ? "%s%s\n" : "%s%s", one, two);
}
