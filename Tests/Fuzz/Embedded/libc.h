#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
