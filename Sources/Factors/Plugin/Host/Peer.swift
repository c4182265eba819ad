/// The far end of one operation: a plugin's process, or for the kit a factor on a thread.
protocol Peer: Sendable {
    var input: PipeEnds { get }
    var output: PipeEnds { get }
    var errors: PipeEnds? { get }

    /// Readable once it has ended, even if a child of its still holds the pipes.
    var exitNotice: Int32 { get }

    /// Ends it, from any thread, as often as is liked.
    func kill()

    /// Ends it and clears up. Returns how it had ended by itself, if it had: "exited with status 1".
    func finish() -> String?
}
