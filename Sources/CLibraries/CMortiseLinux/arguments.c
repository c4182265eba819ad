#include "CLinux.h"
#include <stddef.h>

static int count;
static char **words;

// glibc passes a constructor what it passes to main.
__attribute__((constructor)) static void keep_arguments(int argc, char **argv) {
    count = argc;
    words = argv;
}

const char *mortise_argument(int index) { return index >= 0 && index < count ? words[index] : NULL; }
