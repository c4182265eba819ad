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

    /// Assuan's lines hold 1,000 bytes.
    private static let valueBytes = 960
    private static let mostParagraphs = 8
    /// The low bits of the errors for "canceled", "fully canceled" and "not confirmed".
    private static let cancellations = [99, 198, 114]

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
        try send("SETDESC " + Self.description(of: paragraphs.map(\.inert)))
    }

    deinit { process.kill() }

    func set(_ command: String, to text: String) throws { try send("\(command) \(Self.escaped(text.inert))") }

    /// Sends a command that opens the window, and waits for the person.
    func show(_ command: String, until watched: Descriptor?, deadline: Duration? = nil) throws -> Outcome {
        try socket.write(command + "\n")
        return try readReply(until: watched, deadline: deadline)
    }

    /// The last few paragraphs, after the first. The longest are cut to fit, so that a link cannot crowd out the question.
    static func description(of all: [String]) -> String {
        let paragraphs = all.prefix(1) + all.dropFirst().suffix(mostParagraphs)
        let gap = escaped("\n\n")
        var room = valueBytes - paragraphs.count * (gap + "…").utf8.count
        var lines = Array(paragraphs)
        for (done, index) in lines.indices.sorted(by: { lines[$0].utf8.count < lines[$1].utf8.count }).enumerated() {
            lines[index] = escaped(lines[index], upTo: room / (lines.count - done))
            room -= lines[index].utf8.count
        }
        return lines.joined(separator: gap)
    }

    /// Assuan's percent-encoding. Text that is too long is cut between two characters.
    static func escaped(_ text: String, upTo limit: Int = valueBytes) -> String {
        var line = ""
        for scalar in text.unicodeScalars {
            let next =
                scalar == "%" || scalar.value < 0x20 ? "%" + [UInt8(scalar.value)].hex.uppercased() : String(scalar)
            guard line.utf8.count + next.utf8.count <= limit else { return line + "…" }
            line += next
        }
        return line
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
            let line = try readLine()
            let isData = line.withExposedBytes { $0.starts(with: "D ".utf8) }
            guard !isData else {
                line.withExposedBytes { Self.unescape($0.dropFirst(2), into: &data) }
                continue
            }
            let text = line.withExposedBytes { String(decoding: $0, as: UTF8.self) }
            let words = text.split(separator: " ")
            if words.first == "OK" { return .accepted(data.written) }
            guard words.first == "ERR" else { continue }
            guard let code = words.dropFirst().first.flatMap({ Int($0) }), Self.cancellations.contains(code & 0xffff)
            else {
                throw failure(text.inert)
            }
            return .cancelled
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

    private static func unescape(_ text: Slice<UnsafeRawBufferPointer>, into data: inout ByteWriter) {
        var rest = text
        while let byte = rest.popFirst() {
            let digits = rest.prefix(2).compactMap { Character(Unicode.Scalar($0)).hexDigitValue }
            let isEscape = byte == UInt8(ascii: "%") && digits.count == 2
            data.u8(isEscape ? UInt8(digits[0] << 4 | digits[1]) : byte)
            if isEscape { rest = rest.dropFirst(2) }
        }
    }

    private func failure(_ cause: String) -> MortiseError {
        MortiseError(
            .unavailable, "\(program) could not prompt: \(cause).", advice: "Run `mortise unlock` in a terminal.")
    }
}
