/// The other end of one operation: a plugin's process or, in the conformance kit, a factor on a thread.
protocol Peer: Sendable {
    var input: PipeEnds { get }
    var output: PipeEnds { get }
    var errors: PipeEnds? { get }

    /// A descriptor that becomes readable when the peer ends, even if one of its children still holds the pipes.
    var exitNotice: Int32 { get }

    /// Kills the peer. Safe to call from any thread, and more than once.
    func kill()

    /// Kills the peer and cleans up. If it had already ended, returns how: "exited with status 1".
    func finish() -> String?
}
