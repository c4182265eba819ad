// libqrencode, loaded at its first use, since few factors show a code.
#pragma once
#include <qrencode.h>

struct mortise_qr {
    __typeof__(QRcode_encodeString8bit) *encode;
    __typeof__(QRcode_free) *free;
};

/// Returns the functions, or null if the library is not installed.
const struct mortise_qr *mortise_load_qr(void);
