import MortiseBase

/// What a client asks of the agent. A connection carries one request. `Operations.swift` lists the operations.
package struct Request: Sendable {
    package let operation: Operation
    private var arguments: [(name: Argument, value: Secret)] = []

    package init(_ operation: Operation, _ arguments: KeyValuePairs<Argument, String?> = [:]) {
        self.operation = operation
        for case (let name, let value?) in arguments { add(name, value) }
    }

    package mutating func add(_ name: Argument, _ value: Secret) { arguments.append((name, value)) }

    package mutating func add(_ name: Argument, _ text: String) { add(name, Secret(copying: text.utf8)) }

    package mutating func set(_ flag: Argument, if isSet: Bool) { if isSet { add(flag, "") } }

    package func has(_ name: Argument) -> Bool { bytes(name) != nil }

    package func bytes(_ name: Argument) -> Secret? { arguments.first { $0.name == name }?.value }

    package func values(_ name: Argument) -> [Secret] { arguments.filter { $0.name == name }.map(\.value) }

    package func texts(_ name: Argument) throws -> [String] {
        try values(name).map { value in
            guard let text = value.withExposedBytes({ String(validating: $0, as: UTF8.self) }) else {
                throw MortiseError(.badInput, "The request's \"\(name.rawValue)\" is not UTF-8 text.")
            }
            return text
        }
    }

    package func text(_ name: Argument) throws -> String? { try texts(name).first }

    package func required(_ name: Argument) throws -> String {
        guard let text = try text(name) else {
            throw MortiseError(.badInput, "The request has no \"\(name.rawValue)\".")
        }
        return text
    }

    package func number(_ name: Argument) throws -> Int? {
        try text(name).map { text in
            guard let number = Int(text), number >= 0 else {
                throw MortiseError(.badInput, "The request's \"\(name.rawValue)\" is not a number.")
            }
            return number
        }
    }

    /// An agent of 0.1.0 keeps no history, and rejects version 2. Only requests that are safe there use version 1.
    private var version: Int {
        operation.has(.version1) && ![.previous, .deleted, .screen, .onScreen].contains(where: has)
            ? wireVersion : wireVersion + 1
    }

    func write(to writer: inout ByteWriter) {
        writer.u32(version)
        writer.text(operation.rawValue)
        writer.list(arguments) { writer, argument in
            writer.text(argument.name.rawValue)
            writer.secret(argument.value)
        }
    }

    init(from reader: inout ByteReader) throws {
        let sent = try reader.u32()
        guard wireVersion...wireVersion + 1 ~= sent else { throw MortiseError(otherWireVersion: sent) }
        operation = try reader.choice()
        arguments = try reader.list { (try $0.choice(), try $0.secret()) }
        guard arguments.count <= Limits.requestArguments else { throw ByteReader.malformed }
        guard sent <= version else { throw MortiseError(otherWireVersion: sent) }
    }
}

extension MortiseError {
    package init(otherWireVersion version: Int) {
        self.init(
            .unavailable, "The agent and its client speak different protocols (\(wireVersion) and \(version)).",
            advice: "Restart the agent: `mortise agent stop`, or `systemctl restart mortised` for the system's.")
    }
}
