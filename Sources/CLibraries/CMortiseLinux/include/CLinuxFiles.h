// Files in memory, large files, and descriptors that travel over a socket.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/// An empty memfd that nobody can seal.
int mortise_memory_file(void);

/// A memfd of `size` bytes, sealed against growing and shrinking.
int mortise_fixed_memory_file(off_t size);

/// A memfd of `size` bytes. Only its owner can reopen it, and only for reading.
int mortise_private_memory_file(off_t size);

/// Starts a process that truncates `file` and exits as soon as `agent` or `lifeline` hangs up. Returns its ID.
///
/// The process closes all other descriptors and starts its own session, so signals to the caller's job do not reach it.
/// It then writes one byte to `lifeline` to say that it is ready.
pid_t mortise_start_keeper(int file, int agent, int lifeline);

/// Whether `path` is on a tmpfs.
bool mortise_is_in_memory(const char *path);

/// Whether `folder` is encrypted with a key that the kernel lacks.
bool mortise_is_in_locked_folder(const char *folder);

/// Gives the disk space of a range of a file back. The range then reads as zeros.
int mortise_punch_hole(int file, off_t offset, off_t count);

/// Sets an open file description lock of the type F_RDLCK, F_WRLCK or F_UNLCK, without waiting.
int mortise_lock_whole_file(int file, short type);

/// Gets a file's inode number and its birth time in nanoseconds. The time is 0 if the file system keeps none.
int mortise_file_identity(const char *path, int64_t *inode, int64_t *birth);

/// Starts writing a range of a file to the disk. With `waits`, it returns only when that is done.
int mortise_write_back(int file, off_t offset, off_t count, bool waits);

/// Lets a pipe hold at least `size` bytes. It fails for anything but a pipe.
int mortise_widen_pipe(int pipe, int size);

/// Sends one byte that carries `file`, without waiting.
ssize_t mortise_send_descriptor(int socket, int file);

/// Receives such a byte, without waiting. `file` is closed on exec, and is left alone if the byte carried none.
ssize_t mortise_receive_descriptor(int socket, int *file);
