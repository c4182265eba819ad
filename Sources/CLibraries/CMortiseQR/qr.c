#include "CQR.h"
#include "CLoader.h"
#include <stddef.h>

static struct mortise_qr qr;

MORTISE_LIBRARY(library, MORTISE_SYMBOL(qr.encode, "QRcode_encodeString8bit") MORTISE_SYMBOL(qr.free, "QRcode_free"),
    .files = {"libqrencode.so.4"});

const struct mortise_qr *mortise_load_qr(void) { return mortise_load(&library) ? &qr : NULL; }
