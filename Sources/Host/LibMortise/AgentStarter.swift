import CLibc

/// The library's own folder. Written once, by the loader, since the host may change its current folder later.
nonisolated(unsafe) private var libraryFolder: UnsafeMutablePointer<CChar>?

@section(".init_array") @used
private let findLibraryFolder: @convention(c) () -> Void = {
    var library = Dl_info()
    guard dladdr(#dsohandle, &library) != 0, let path = realpath(library.dli_fname, nil) else { return }
    strrchr(path, Int32(UInt8(ascii: "/")))?.pointee = 0
    libraryFolder = path
}

/// Has the `mortise` command that was installed with this library find the agent, and start it if need be.
enum AgentStarter {
    static func start() throws(ClientError) -> AgentFinder.Place {
        // The command would heed the environment of whoever ran a set-user-ID host.
        guard geteuid() == getuid(), let command = try findCommand() else { throw .noAgent }
        var ends: (reading: Int32, writing: Int32) = (-1, -1)
        let made = withUnsafeMutableBytes(of: &ends) {
            pipe2($0.baseAddress?.assumingMemoryBound(to: Int32.self), O_CLOEXEC)
        }
        guard made == 0 else { throw .outOfMemory }
        defer { close(ends.reading) }
        let child = (try? command.withText { spawn($0, printingTo: ends.writing) }) ?? -1
        close(ends.writing)
        guard child > 0 else { throw .noAgent }
        // The host may have collected the child, or may ignore its children. Its output says how it went.
        defer { while waitpid(child, nil, 0) < 0, mortise_errno() == EINTR {} }
        return AgentFinder.Place(socket: try readLine(from: ends.reading), owner: geteuid())
    }

    /// In the build folder it is beside the library. Installed, the library is in lib, or in a folder of that.
    private static func findCommand() throws(ClientError) -> Path? {
        guard let libraryFolder else { return nil }
        let places: InlineArray<3, CText> = ["/mortise", "/../bin/mortise", "/../../bin/mortise"]
        for index in places.indices {
            let path = try Path.joining(CText(libraryFolder), places[index])
            var status = stat()
            if try path.withText({ stat($0.start, &status) }) == 0, Int32(status.st_mode & 0xffff) & S_IFMT == S_IFREG {
                return path
            }
        }
        return nil
    }

    private static func spawn(_ command: CText, printingTo output: Int32) -> pid_t {
        var actions = posix_spawn_file_actions_t()
        guard posix_spawn_file_actions_init(&actions) == 0 else { return -1 }
        defer { posix_spawn_file_actions_destroy(&actions) }
        let words: InlineArray<4, UnsafeMutablePointer<CChar>?> = [
            UnsafeMutablePointer(mutating: command.start), UnsafeMutablePointer(mutating: ("agent" as CText).start),
            UnsafeMutablePointer(mutating: ("start" as CText).start), nil,
        ]
        let nothing: CText = "/dev/null"
        var child: pid_t = -1
        guard posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) == 0,
            posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, nothing.start, O_RDONLY, 0) == 0,
            posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, nothing.start, O_WRONLY, 0) == 0,
            words.span.withUnsafeBufferPointer({ words in
                words.baseAddress.map { posix_spawn(&child, command.start, &actions, nil, $0, mortise_environment()) }
            }) == 0
        else { return -1 }
        return child
    }

    /// It does not wait for the end of the pipe, which a child that another thread has forked may hold open.
    private static func readLine(from pipe: Int32) throws(ClientError) -> Path {
        var line = try Path.starting(with: "")
        while true {
            var byte: UInt8 = 0
            let count = read(pipe, &byte, 1)
            if count < 0, mortise_errno() == EINTR { continue }
            guard count == 1 else { throw .noAgent }
            if byte == UInt8(ascii: "\n") { return line }
            try line.append(byte: byte)
        }
    }
}
