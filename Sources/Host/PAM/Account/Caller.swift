import CPAM

/// The process on whose behalf a host such as `su`, `sudo` or a screen locker authenticates.
struct Caller {
    /// Where a login comes from.
    enum Origin {
        /// The machine's own console or greeter, or a local process of the user's.
        case owner
        /// A remote session, on evidence that only root can produce.
        case remote
        /// Another user's process, or one that looks remote on evidence that a user could fake.
        case other
    }

    private let transaction: Transaction
    private let uid: uid_t
    private let pid: UInt32

    init(of transaction: Transaction) {
        self.transaction = transaction
        var peer = ucred(pid: getpid(), uid: getuid(), gid: 0)
        var size = socklen_t(MemoryLayout<ucred>.size)
        // From version 127, polkit's helper is not setuid: it is a service with its caller's socket on standard input.
        if transaction.service == "polkit-1", peer.uid == 0 {
            getsockopt(STDIN_FILENO, SOL_SOCKET, SO_PEERCRED, &peer, &size)
        }
        uid = peer.uid
        pid = UInt32(clamping: peer.pid)
    }

    func origin(ofLoginTo user: CText) throws(ClientError) -> Origin {
        if transaction.isRemote { return .remote }
        let requester = transaction.requestingUser
        // Hosts that root starts, such as `login` and greeters, do not act for an existing session.
        guard uid != 0 || requester != nil else { return .owner }
        if try isInRemoteLogindSession() { return .remote }
        if let server = try remoteServerAmongAncestors() { return try runsRemoteServer(server) ? .remote : .other }
        let isOwn = try Account.with(name: user) { account in
            (uid == 0 || uid == account.uid) && (requester == nil || requester == "root" || requester == account.name)
        }
        // A terminal multiplexer that was started at the console passes this variable on to an SSH client's windows.
        let hasSSHVariable = try path(to: "environ", of: pid).read { $0.afterFirst("\nSSH_CONNECTION=") != nil }
        return isOwn == true && hasSSHVariable != true ? .owner : .other
    }

    /// The nearest ancestor that runs as root and has the name of a remote shell server.
    private func remoteServerAmongAncestors() throws(ClientError) -> UInt32? {
        var process = pid
        for _ in 0..<Limits.ancestors {
            let status = try path(to: "status", of: process).read { status in
                let isRoots = status.afterFirst("\nUid:\t0\t0\t") != nil
                let isNamed = status.after("\nName:\t").flatMap(Self.afterServerName)?.after("\n") != nil
                return (isRoots && isNamed, status.afterFirst("\nPPid:")?.leadingNumber ?? 0)
            }
            guard let (isServer, parent) = status else { break }
            if isServer { return process }
            process = parent
        }
        return nil
    }

    /// Checks the executable, since anyone can run `sudo` through a link called "sshd". Only root can read it.
    private func runsRemoteServer(_ process: UInt32) throws(ClientError) -> Bool {
        try path(to: "exe", of: process).readLink { program in
            let rest = strrchr(program.start, Int32(UInt8(ascii: "/"))).flatMap { Self.afterServerName(CText($0 + 1)) }
            // An upgrade replaces the file under a running server.
            return rest == "" || rest == " (deleted)"
        } == true
    }

    private static func afterServerName(_ text: CText) -> CText? {
        text.after("sshd-session") ?? text.after("sshd") ?? text.after("dropbear")
    }

    /// Whether logind marks the session as remote. This also covers processes that left their parents, as `tmux` and
    /// `mosh` do, because logind names a session by the kernel's audit ID, which every descendant keeps.
    private func isInRemoteLogindSession() throws(ClientError) -> Bool {
        guard let session = try path(to: "sessionid", of: pid).read({ $0.leadingNumber }) else { return false }
        var file = try Path.starting(with: "/run/systemd/sessions/")
        try file.append(number: session)
        return try file.read { $0.afterFirst("\nREMOTE=1\n") != nil } == true
    }

    private func path(to file: CText, of process: UInt32) throws(ClientError) -> Path {
        var path = try Path.starting(with: "/proc/")
        try path.append(number: process)
        try path.append("/")
        try path.append(file)
        return path
    }
}
