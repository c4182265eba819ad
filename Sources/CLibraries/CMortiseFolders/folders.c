#define _GNU_SOURCE
#include "CFolders.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/fscrypt.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { KEY_BYTES = 32 };

static struct fscrypt_key_specifier specifier(const uint8_t *identifier) {
    struct fscrypt_key_specifier specifier = {.type = FSCRYPT_KEY_SPEC_TYPE_IDENTIFIER};
    memcpy(specifier.u.identifier, identifier, FSCRYPT_KEY_IDENTIFIER_SIZE);
    return specifier;
}

int mortise_encryption_policy(int directory, uint8_t *identifier) {
    struct fscrypt_get_policy_ex_arg found = {.policy_size = sizeof found.policy};
    if (ioctl(directory, FS_IOC_GET_ENCRYPTION_POLICY_EX, &found) != 0) return -1;
    if (found.policy.version != FSCRYPT_POLICY_V2) return 1;
    memcpy(identifier, found.policy.v2.master_key_identifier, FSCRYPT_KEY_IDENTIFIER_SIZE);
    return 2;
}

int mortise_set_encryption_policy(int directory, const uint8_t *identifier) {
    struct fscrypt_policy_v2 policy = {
        .version = FSCRYPT_POLICY_V2,
        .contents_encryption_mode = FSCRYPT_MODE_AES_256_XTS,
        .filenames_encryption_mode = FSCRYPT_MODE_AES_256_CTS,
        .flags = FSCRYPT_POLICY_FLAGS_PAD_32,
    };
    memcpy(policy.master_key_identifier, identifier, FSCRYPT_KEY_IDENTIFIER_SIZE);
    return ioctl(directory, FS_IOC_SET_ENCRYPTION_POLICY, &policy);
}

int mortise_add_encryption_key(int file, const uint8_t *key, uint8_t *identifier) {
    union {
        struct fscrypt_add_key_arg request;
        uint8_t room[sizeof(struct fscrypt_add_key_arg) + KEY_BYTES];
    } added = {.room = {0}};
    added.request.key_spec.type = FSCRYPT_KEY_SPEC_TYPE_IDENTIFIER;
    added.request.raw_size = KEY_BYTES;
    memcpy(added.request.raw, key, KEY_BYTES);
    int result = ioctl(file, FS_IOC_ADD_ENCRYPTION_KEY, &added.request);
    memcpy(identifier, added.request.key_spec.u.identifier, FSCRYPT_KEY_IDENTIFIER_SIZE);
    explicit_bzero(&added, sizeof added);
    return result;
}

int mortise_remove_encryption_key(int file, const uint8_t *identifier) {
    return ioctl(file, FS_IOC_REMOVE_ENCRYPTION_KEY, &(struct fscrypt_remove_key_arg){.key_spec = specifier(identifier)});
}

int mortise_encryption_key_status(int file, const uint8_t *identifier) {
    struct fscrypt_get_key_status_arg found = {.key_spec = specifier(identifier)};
    return ioctl(file, FS_IOC_GET_ENCRYPTION_KEY_STATUS, &found) == 0 ? (int)found.status : -1;
}

int mortise_file_system_identity(int file, uint8_t *identity) {
    struct statfs status;
    if (fstatfs(file, &status) != 0) return -1;
    memset(identity, 0, 16);
    // ext4 makes f_fsid from its UUID. f2fs makes it from the device's number, and gives an ordinary user no lasting
    // identity on a read-only mount. So all f2fs count as one, on which a folder is known by its path and its key.
    if (status.f_type == EXT4_SUPER_MAGIC) memcpy(identity, &status.f_fsid, sizeof status.f_fsid);
    return 0;
}

int mortise_is_encrypted(int directory, const char *name) {
    struct statx status;
    if (statx(directory, name, AT_SYMLINK_NOFOLLOW, 0, &status) != 0) return -1;
    return (status.stx_attributes & STATX_ATTR_ENCRYPTED) != 0;
}

int mortise_open_entry(int directory, const char *name, int flags) {
    return openat(directory, name, flags | O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOATIME | O_NOCTTY | O_CLOEXEC);
}

off_t mortise_seek_extent(int file, off_t offset, bool hole) { return lseek(file, offset, hole ? SEEK_HOLE : SEEK_DATA); }

int mortise_exchange(int directory, const char *one, const char *other) {
    return renameat2(directory, one, directory, other, RENAME_EXCHANGE);
}

int mortise_sync_file_system(int file) { return syncfs(file); }

int mortise_access_files_as(uid_t uid, gid_t gid, size_t group_count, const gid_t *groups) {
    // libc's setgroups would change every thread.
#ifdef SYS_setgroups32
    if (syscall(SYS_setgroups32, group_count, groups) != 0) return -1;
#else
    if (syscall(SYS_setgroups, group_count, groups) != 0) return -1;
#endif
    setfsgid(gid);
    setfsuid(uid);
    // A change of user resets this to the system's default, which may allow core dumps.
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0) return -1;
    // Neither call reports a failure, but each returns the value in force.
    if ((gid_t)setfsgid(-1) == gid && (uid_t)setfsuid(-1) == uid) return 0;
    errno = EPERM;
    return -1;
}
