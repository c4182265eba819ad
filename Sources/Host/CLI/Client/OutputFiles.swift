import Glibc
import MortiseSystem

extension Descriptor {
    /// Makes sure that what was written is on the disk, unless this is a pipe or a terminal.
    func syncIfStored() throws {
        if [S_IFREG, S_IFBLK].contains(try status().st_mode & S_IFMT) { try sync() }
    }

    /// Takes other users' access to a regular file away. A shell's `>` makes files that everyone can read.
    func makePrivateIfRegular() throws {
        let mode = try status().st_mode
        guard mode & S_IFMT == S_IFREG, mode & 0o077 != 0 else { return }
        do { try systemCall("make \(name) private") { fchmod(number, mode & 0o700) } } catch {
            throw MortiseError(
                .failed, "\(error) Other users could read it, so nothing was written.",
                advice: "Write to a file of your own, or to a pipe.")
        }
    }
}

extension stat {
    var isRegularFile: Bool { st_mode & S_IFMT == S_IFREG }

    /// Whether this is /dev/null or /dev/zero, which throw away what is written. A closed output is /dev/null too.
    var isNullDevice: Bool {
        // Linux gives them the major number 1, and the minor numbers 3 and 5.
        st_mode & S_IFMT == S_IFCHR && [0x103, 0x105].contains(st_rdev)
    }
}
