import Glibc
import MortiseSystem
import MortiseWire

/// One pinentry process, for one window. The window closes when this is released.
final class Pinentry {
    enum Outcome {
        case accepted(Secret)
        case cancelled
        /// What was watched became readable first, or the time ran out.
        case overtaken
    }

    private let program = environment("MORTISE_PINENTRY") ?? "pinentry"
    private let process: Subprocess
    private let socket: Descriptor

    init(describing paragraphs: [String]) throws {
        let (near, far) = try UnixSocket.pair(named: "pinentry")
        socket = near
        do { process = try Subprocess([program], input: far, output: far) } catch {
            throw MortiseError(
                .unavailable, "\(error)",
                advice: "Install a pinentry for your desktop, such as pinentry-gnome3, or correct MORTISE_PINENTRY.")
        }
        _ = consume far
        try expectOK()
        // GNOME's shows the prompt as a window's heading.
        for command in ["SETTITLE", "SETPROMPT"] { try set(command, to: "Mortise") }
        try send("SETDESC " + Assuan.description(of: paragraphs.map(\.inert)))
    }

    deinit { process.kill() }

    func set(_ command: String, to text: String) throws { try send("\(command) \(Assuan.escaped(text.inert))") }

    /// Sends a command that opens the window, and waits for the person.
    func show(_ command: String, until watched: Descriptor?, deadline: Duration? = nil) throws -> Outcome {
        try socket.write(command + "\n")
        return try readReply(until: watched, deadline: deadline)
    }

    private func send(_ line: String) throws {
        try socket.write(line + "\n")
        try expectOK()
    }

    private func expectOK() throws {
        guard case .accepted = try readReply(until: nil, deadline: Machine.uptime + Limits.Wait.agent) else {
            throw failure("it does not answer")
        }
    }

    private func readReply(until watched: Descriptor?, deadline: Duration?) throws -> Outcome {
        var data = ByteWriter()
        while data.count <= Limits.frameBytes {
            guard try waitForAny([(socket, POLLIN), (watched, POLLIN)], until: deadline) == 0 else { return .overtaken }
            switch Assuan.read(try readLine(), into: &data) {
            case .accepted: return .accepted(data.written)
            case .cancelled: return .cancelled
            case .failed(let text): throw failure(text)
            case nil: continue
            }
        }
        throw failure("its answer is too long")
    }

    /// A byte at a time, so that nothing is read ahead of what `poll` has reported.
    private func readLine() throws -> Secret {
        try Secret(capacity: 4096) { line in
            for count in line.indices {
                guard try systemCall("read from pinentry", { read(socket.number, line.start + count, 1) }) == 1 else {
                    throw failure("it has ended")
                }
                if line[count] == UInt8(ascii: "\n") { return count }
            }
            throw failure("its answer is too long")
        }
    }

    private func failure(_ cause: String) -> MortiseError {
        MortiseError(
            .unavailable, "\(program) could not prompt: \(cause).", advice: "Run `mortise unlock` in a terminal.")
    }
}
