// The kernel's fscrypt interface, and the calls for copying a tree that Swift's Glibc module lacks.
//
// Each returns -1 and sets errno on failure. A key has 32 bytes, and an identifier 16.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/sendfile.h>
#include <sys/sysmacros.h>
#include <sys/types.h>
#include <sys/xattr.h>

static inline unsigned mortise_major(dev_t device) { return major(device); }

static inline unsigned mortise_minor(dev_t device) { return minor(device); }

/// The version of a directory's encryption policy, 1 or 2. For 2 it gives the key's identifier.
int mortise_encryption_policy(int directory, uint8_t *identifier);

/// Has an empty directory encrypt all that is put in it: contents with AES-256-XTS, and names with AES-256-CTS.
int mortise_set_encryption_policy(int directory, const uint8_t *identifier);

/// Adds a key to the file system that holds `file`, as a claim of the calling user, and gives its identifier.
int mortise_add_encryption_key(int file, const uint8_t *key, uint8_t *identifier);

/// Withdraws the calling user's claim. Success does not mean that the files are locked: only the status tells.
int mortise_remove_encryption_key(int file, const uint8_t *identifier);

/// 1 if the key is absent, 2 if it is present, and 3 if it is removed but files are still open.
int mortise_encryption_key_status(int file, const uint8_t *identifier);

/// Gives 16 bytes that name an ext4 or f2fs file system, whichever device it is on and wherever it is mounted.
int mortise_file_system_identity(int file, uint8_t *identity);

/// 1 if the entry is encrypted, and 0 if not. It follows no link.
int mortise_is_encrypted(int directory, const char *name);

/// Opens an entry for reading, without following a link, waiting for a pipe or changing its access time.
int mortise_open_entry(int directory, const char *name, int flags);

/// The offset of the next data in a file or, with `hole`, of the next hole.
off_t mortise_seek_extent(int file, off_t offset, bool hole);

/// Swaps two entries of one directory in one step.
int mortise_exchange(int directory, const char *one, const char *other);

/// Writes all of a file system's changes to its disk.
int mortise_sync_file_system(int file);

/// Makes the calling thread, and no other, access files as this user. It takes root.
int mortise_access_files_as(uid_t uid, gid_t gid, size_t group_count, const gid_t *groups);
