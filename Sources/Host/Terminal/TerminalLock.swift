import Glibc
import MortiseSystem

/// Makes the commands of one job, such as a pipeline, take turns at their terminal.
///
/// Otherwise the first to get its answer would turn echo back on while another is still asking for a password.
/// Other jobs need no turn, because the kernel stops a background job that touches the terminal.
///
/// All terminals share the file /dev/tty, so each job locks the byte whose offset is its process group's ID.
enum TerminalLock {
    /// The controlling terminal. It stays open, because closing any descriptor of a file drops the process's locks on it.
    static let device = try? Descriptor(path: "/dev/tty", flags: O_RDWR)

    /// Waits until no other command of this job is prompting. Returns whether it had to wait.
    static func acquire() throws -> Bool {
        guard let device else { return false }
        var lock = range(F_WRLCK)
        while fcntl(device.number, F_SETLK, &lock) != 0 {
            guard errno == EAGAIN || errno == EACCES else {
                throw SystemError(code: errno, action: "lock the terminal")
            }
            var holder = lock
            try systemCall("wait for the terminal") { fcntl(device.number, F_GETLK, &holder) }
            if holder.l_type == F_UNLCK { continue }
            // Any user can lock any part of /dev/tty, and must not be able to hold up this prompt.
            guard holder.l_pid > 0, getpgid(holder.l_pid) == getpgrp() else { return false }
            try systemCall("wait for the terminal") { fcntl(device.number, F_SETLKW, &lock) }
            return true
        }
        return false
    }

    static func release() {
        guard let device else { return }
        var lock = range(F_UNLCK)
        _ = fcntl(device.number, F_SETLK, &lock)
    }

    private static func range(_ type: Int32) -> flock {
        flock(l_type: Int16(type), l_whence: Int16(SEEK_SET), l_start: off_t(getpgrp()), l_len: 1, l_pid: 0)
    }
}
