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
        if try isInRemoteLogindSession() { return .remote }
        if let server = try remoteServerAmongAncestors() { return try runsRemoteServer(server) ? .remote : .other }
        let isOwn = try Account.with(name: user) { account in
            (uid == 0 || uid == account.uid) && (requester == nil || requester == "root" || requester == account.name)
        }
        // A terminal multiplexer that was started at the console passes this on to the windows of an SSH client.
        let hasSSHVariable = try read("environ", of: pid) { $0.afterFirst("\nSSH_CONNECTION=") != nil }
        return isOwn == true && hasSSHVariable != true ? .owner : .other
    }

    /// The nearest ancestor that is root's and bears the name of a server for remote shells.
    private func remoteServerAmongAncestors() throws(Fault) -> UInt32? {
        var process = pid
        for _ in 0..<Limits.ancestors {
            let status = try read("status", of: process) { status in
                let isRoots = status.afterFirst("\nUid:\t0\t0\t") != nil
                let isNamed = status.after("\nName:\t").flatMap(Self.afterServerName)?.after("\n") != nil
                return (isRoots && isNamed, status.afterFirst("\nPPid:")?.leadingNumber.value ?? 0)
            }
            guard let (isServer, parent) = status else { break }
            if isServer { return process }
            process = parent
        }
        return nil
    }

    /// A process's name proves nothing, since anyone can run `sudo` through a link called "sshd". Only root can read this.
    private func runsRemoteServer(_ process: UInt32) throws(Fault) -> Bool {
        try path(to: "exe", of: process).readLink { program in
            let rest = strrchr(program.start, Int32(UInt8(ascii: "/"))).flatMap { Self.afterServerName(CText($0 + 1)) }
            // An upgrade replaces the file under a running server.
            return rest == "" || rest == " (deleted)"
        } == true
    }

    private static func afterServerName(_ text: CText) -> CText? {
        text.after("sshd-session") ?? text.after("sshd") ?? text.after("dropbear")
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
        try path(to: file, of: process).read(use)
    }

    private func path(to file: CText, of process: UInt32) throws(Fault) -> Path {
        var path = try Path.starting(with: "/proc/")
        try path.append(number: process)
        try path.append("/")
        try path.append(file)
        return path
    }
}
