import Glibc
import MortiseSystem

/// The `mortised` that is installed beside this program.
package enum AgentProgram {
    /// Starts a personal agent, and returns what it printed before it was ready or gave up.
    package static func start() throws -> String {
        var ends: [Int32] = [-1, -1]
        try systemCall("make a pipe") { pipe(&ends) }
        let errorOutput = Descriptor(ends[0], name: "the agent's output")
        try spawn("--on-demand", giving: Descriptor(ends[1], name: "a pipe"), as: STDERR_FILENO)
        return try errorOutput.read(upTo: 4096).withExposedBytes { String(decoding: $0.dropLast(), as: UTF8.self) }
    }

    /// Starts a `mortised` for one job, on a private socket pair. The helper gets `shared` as descriptor 3.
    ///
    /// `program` names another of Mortise's programs instead. With `keepingErrors`, it shares this one's standard error.
    package static func startHelper(
        _ mode: String, of program: String = "mortised", sharing shared: Descriptor? = nil, keepingErrors: Bool = false
    ) throws -> Channel {
        let (near, far) = try UnixSocket.pair(named: "the helper")
        try spawn(mode, of: program, giving: far, as: STDIN_FILENO, sharing: shared, keepingErrors: keepingErrors)
        return Channel(near)
    }

    /// Starts the program with `stream` as one of its standard streams, and nothing on the others.
    private static func spawn(
        _ mode: String, of name: String = "mortised", giving stream: consuming Descriptor, as number: Int32,
        sharing shared: Descriptor? = nil, keepingErrors: Bool = false
    ) throws {
        let others = (0...(keepingErrors ? STDOUT_FILENO : STDERR_FILENO)).filter { $0 != number }
        var launch = Launch([programFolder() + "/" + name, mode], descriptors: others.map { ($0, nil) })
        launch.descriptors.append((number, stream))
        if let shared { launch.descriptors.append((3, shared)) }
        try launch.start()
    }
}
