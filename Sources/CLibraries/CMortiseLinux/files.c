#define _GNU_SOURCE
#include "CLinuxFiles.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

static int fail_closing(int file) {
    int cause = errno;
    close(file);
    errno = cause;
    return -1;
}

static int sealed(const char *name, off_t size, int seals) {
    int file = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0) return -1;
    if (ftruncate(file, size) == 0 && fcntl(file, F_ADD_SEALS, seals | F_SEAL_SEAL) == 0) return file;
    return fail_closing(file);
}

// The seals are closed explicitly: under vm.memfd_noexec a memfd accepts seals even without MFD_ALLOW_SEALING.
int mortise_memory_file(void) { return sealed("mortise-document", 0, 0); }

int mortise_fixed_memory_file(off_t size) { return sealed("mortise-window", size, F_SEAL_SHRINK | F_SEAL_GROW); }

int mortise_private_memory_file(off_t size) {
    int file = sealed("mortise-window", size, 0);
    if (file < 0 || fchmod(file, S_IRUSR) == 0) return file;
    return fail_closing(file);
}

int mortise_punch_hole(int file, off_t offset, off_t count) {
    return fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, count);
}

int mortise_lock_whole_file(int file, short type) {
    return fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = type, .l_whence = SEEK_SET});
}

int mortise_file_identity(const char *path, int64_t *inode, int64_t *birth) {
    struct statx status = {0};
    if (statx(AT_FDCWD, path, 0, STATX_INO | STATX_BTIME, &status) != 0) return -1;
    *inode = (int64_t)status.stx_ino;
    *birth = status.stx_mask & STATX_BTIME ? status.stx_btime.tv_sec * 1000000000 + status.stx_btime.tv_nsec : 0;
    return 0;
}

bool mortise_is_in_memory(const char *path) {
    struct statfs system;
    return statfs(path, &system) == 0 && system.f_type == TMPFS_MAGIC;
}

int mortise_write_back(int file, off_t offset, off_t count, bool waits) {
    unsigned flags = SYNC_FILE_RANGE_WRITE | (waits ? SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WAIT_AFTER : 0);
    // Any other failure must be passed on: the kernel reports a failed write once, and a later fsync would succeed.
    return sync_file_range(file, offset, count, flags) == 0 || errno == ENOSYS ? 0 : -1;
}

int mortise_widen_pipe(int pipe, int size) {
    return fcntl(pipe, F_GETPIPE_SZ) >= size ? 0 : fcntl(pipe, F_SETPIPE_SZ, size);
}

struct envelope {
    char byte;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
};

static void prepare(struct envelope *envelope) {
    memset(envelope, 0, sizeof *envelope);
    envelope->data = (struct iovec){&envelope->byte, 1};
    envelope->message = (struct msghdr){
        .msg_iov = &envelope->data,
        .msg_iovlen = 1,
        .msg_control = envelope->control,
        .msg_controllen = CMSG_LEN(sizeof(int)),
    };
}

ssize_t mortise_send_descriptor(int socket, int file) {
    struct envelope envelope;
    prepare(&envelope);
    struct cmsghdr *header = CMSG_FIRSTHDR(&envelope.message);
    *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &file, sizeof file);
    return sendmsg(socket, &envelope.message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

ssize_t mortise_receive_descriptor(int socket, int *file) {
    struct envelope envelope;
    prepare(&envelope);
    ssize_t count = recvmsg(socket, &envelope.message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    struct cmsghdr *header = count > 0 ? CMSG_FIRSTHDR(&envelope.message) : NULL;
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        memcpy(file, CMSG_DATA(header), sizeof *file);
    }
    return count;
}

bool mortise_is_in_locked_folder(const char *folder) {
    int file = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (file >= 0) close(file);
    return file < 0 && errno == ENOKEY;
}
