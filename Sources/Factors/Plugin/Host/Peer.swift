/// The other end of one operation: a plugin's process or, in the conformance kit, a factor on a thread.
protocol Peer: Sendable {
    var input: PipeEnds { get }
    var output: PipeEnds { get }
    var errors: PipeEnds? { get }

    /// A descriptor that becomes readable when the peer ends, even if one of its children still holds the pipes.
    var exitNotice: Int32 { get }

    /// Asks the peer to end, and kills it if it has not within a second. It returns at once, and any thread may call it.
    func stop()

    /// Kills the peer and cleans up. If it had already ended, returns how: "exited with status 1".
    func finish() -> String?
}
