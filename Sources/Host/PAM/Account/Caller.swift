import CPAM

/// The process for which a host such as `su`, `sudo` or a screen locker asks.
struct Caller {
    /// Where a login comes from.
    enum Origin {
        /// The machine's own console or greeter, or a local process of the user's.
        case owner
        /// A remote session, by a sign that only root can give.
        case remote
        /// Another user's process, or one that says by itself that it is remote.
        case other
    }

    private let transaction: Transaction
    private let uid: uid_t
    private let pid: UInt32

    init(of transaction: Transaction) {
        self.transaction = transaction
        var peer = ucred(pid: getpid(), uid: getuid(), gid: 0)
        var size = socklen_t(MemoryLayout<ucred>.size)
        // From version 127 polkit's helper is no setuid program, but a service with its caller on standard input.
        if transaction.service == "polkit-1", peer.uid == 0 {
            getsockopt(STDIN_FILENO, SOL_SOCKET, SO_PEERCRED, &peer, &size)
        }
        uid = peer.uid
        pid = UInt32(clamping: peer.pid)
    }

    func origin(ofLoginTo user: CText) throws(Fault) -> Origin {
        if transaction.isRemote { return .remote }
        let requester = transaction.requestingUser
        // Root's own hosts, such as `login` and greeters, act for nobody who is logged in already.
        guard uid != 0 || requester != nil else { return .owner }
        if try hasRemoteServerAsAncestor() { return .remote }
        if try isInRemoteLogindSession() { return .remote }
        let isOwn = try Account.with(name: user) { account in
            (uid == 0 || uid == account.uid) && (requester == nil || requester == "root" || requester == account.name)
        }
        // A terminal multiplexer that was started at the console passes this on to the windows of an SSH client.
        let hasSSHVariable = try read("environ", of: pid) { $0.afterFirst("\nSSH_CONNECTION=") != nil }
        return isOwn == true && hasSSHVariable != true ? .owner : .other
    }

    private func hasRemoteServerAsAncestor() throws(Fault) -> Bool {
        var process = pid
        for generation in 0..<Limits.ancestors {
            let status = try read("status", of: process) { status in
                (Self.isRemoteServer(status), status.afterFirst("\nPPid:")?.leadingNumber.value ?? 0)
            }
            guard let (isServer, parent) = status else { break }
            // The host itself may be root's and bear any name, since the caller can run it through a link.
            if isServer, generation > 0 { return true }
            process = parent
        }
        return false
    }

    /// Any process can take such a name, so it counts only where the real and the effective user are root.
    private static func isRemoteServer(_ status: CText) -> Bool {
        guard let name = status.after("\nName:\t"), status.afterFirst("\nUid:\t0\t0\t") != nil else { return false }
        return name.after("sshd\n") != nil || name.after("sshd-session\n") != nil || name.after("dropbear\n") != nil
    }

    /// This also covers what has left its parents, as `tmux` and `mosh` do: logind names a session by the kernel's
    /// audit ID, which every descendant keeps.
    private func isInRemoteLogindSession() throws(Fault) -> Bool {
        guard let session = try read("sessionid", of: pid, { $0.leadingNumber.value }) else { return false }
        var path = try Path.starting(with: "/run/systemd/sessions/")
        try path.append(number: session)
        return try path.read { $0.afterFirst("\nREMOTE=1\n") != nil } == true
    }

    private func read<Value>(_ file: CText, of process: UInt32, _ use: (CText) -> Value) throws(Fault) -> Value? {
        var path = try Path.starting(with: "/proc/")
        try path.append(number: process)
        try path.append("/")
        try path.append(file)
        return try path.read(use)
    }
}
