#include "CWipe.h"
#include <string.h>

void mortise_wipe(void *bytes, size_t count) { explicit_bzero(bytes, count); }
