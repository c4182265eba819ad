// Linking this makes `free` and `realloc` wipe what they release, in the whole process and all its libraries.
//
// A Secret wipes itself. This covers data that cannot: record names in Swift strings, and libfido2's buffers.
#pragma once

/// Keeps the heap small. Call it once, before the first thread starts.
void mortise_configure_heap(void);

/// Returns blocks of this size or more to the kernel when they are freed. Call it before the first thread starts.
///
/// Left alone, glibc comes to put blocks of up to 32 MiB in the heap, where the gaps between them stay resident.
void mortise_unmap_blocks_from(int bytes);

/// Wipes the part of this thread's stack that lies below the caller.
void mortise_wipe_stack(void);

/// Returns the heap's free pages to the kernel.
void mortise_trim_heap(void);
