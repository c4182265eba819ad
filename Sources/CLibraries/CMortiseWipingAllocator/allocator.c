#define _GNU_SOURCE
#include "CWipingAllocator.h"
#include <malloc.h>
#include <string.h>

// glibc exports its own free under this name, for programs that wrap it.
extern void __libc_free(void *block);

void free(void *block) {
    if (block) explicit_bzero(block, malloc_usable_size(block));
    __libc_free(block);
}

void *realloc(void *block, size_t size) {
    if (!block) return malloc(size);
    size_t held = malloc_usable_size(block);
    if (size != 0 && size <= held) return block;
    void *moved = size == 0 ? NULL : malloc(size);
    if (moved) memcpy(moved, block, held);
    if (moved || size == 0) free(block);
    return moved;
}

void mortise_configure_heap(void) { mallopt(M_ARENA_MAX, 1); }

void mortise_unmap_blocks_from(int bytes) {
    mallopt(M_MMAP_THRESHOLD, bytes);
    // Setting that one freezes the trim threshold too, whose default would shrink the heap after each request.
    mallopt(M_TRIM_THRESHOLD, 4 * bytes);
}

__attribute__((noinline)) void mortise_wipe_stack(void) {
    // Several times the depth that any request reaches while it holds a secret.
    char stack[128 * 1024];
    explicit_bzero(stack, sizeof stack);
}

void mortise_trim_heap(void) { malloc_trim(0); }
