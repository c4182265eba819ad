import CMortiseBus
import Glibc
import MortiseSystem

/// A call, a reply or a signal.
package final class BusMessage {
    private let library: mortise_bus_library
    let pointer: OpaquePointer?

    init(_ pointer: OpaquePointer?, library: mortise_bus_library) {
        self.pointer = pointer
        self.library = library
    }

    deinit { _ = library.message_unref(pointer) }

    /// The bus itself fills this in, so no sender can choose it.
    package var sender: String? { text(library.message_get_sender(pointer)) }

    package var path: String? { text(library.message_get_path(pointer)) }

    package var interface: String? { text(library.message_get_interface(pointer)) }

    package var member: String? { text(library.message_get_member(pointer)) }

    package var signature: String { text(library.message_get_signature(pointer, 1)) ?? "" }

    package var isCall: Bool { library.message_is_method_call(pointer, nil, nil) > 0 }

    /// Nil unless it is an error.
    package var error: BusError? {
        library.message_get_error(pointer).map {
            BusError(name: text($0.pointee.name) ?? "", message: text($0.pointee.message) ?? "")
        }
    }

    /// The serial number of the call that this message answers.
    package var answeredCall: UInt64? {
        var number: UInt64 = 0
        return library.message_get_reply_cookie(pointer, &number) >= 0 ? number : nil
    }

    package func isSignal(_ name: String, of interface: String) -> Bool {
        library.message_is_signal(pointer, interface, name) > 0
    }

    /// The arguments, as one structure. It is `other` if they are past the limits, or sd-bus refuses their text.
    package private(set) lazy var arguments: BusValue = {
        var room = (values: Limits.busValues, bytes: Limits.busBytes)
        return (try? .structure(readMembers(within: &room))) ?? .other
    }()

    func append(_ value: BusValue) throws(SystemError) {
        func basic<Value: BitwiseCopyable>(_ number: Value) throws(SystemError) {
            try check(withUnsafePointer(to: number) { library.message_append_basic(pointer, value.typeCode, $0) })
        }
        switch value {
        case .flag(let flag): try basic(Int32(flag ? 1 : 0))
        case .number(let number): try basic(number)
        case .largeNumber(let number): try basic(number)
        case .descriptor(let file): try basic(file.number)
        case .text(let text), .path(let text): try check(library.message_append_basic(pointer, value.typeCode, text))
        case .bytes(let bytes):
            try check(bytes.withExposedBytes { library.message_append_array(pointer, code("y"), $0.start, $0.count) })
        case .array(let element, _): try append(value.members, inside: "a", element)
        case .variant(let member): try append([member], inside: "v", member.signature)
        case .structure: try append(value.members, inside: "r", value.members.map(\.signature).joined())
        case .entry: try append(value.members, inside: "e", value.members.map(\.signature).joined())
        case .other: try check(-EINVAL)
        }
    }

    private func append(_ members: [BusValue], inside type: Unicode.Scalar, _ signature: String) throws(SystemError) {
        try check(library.message_open_container(pointer, code(type), signature))
        for member in members { try append(member) }
        try check(library.message_close_container(pointer))
    }

    /// Reads to the end of the present container. sd-bus limits how deep they nest.
    private func readMembers(within room: inout (values: Int, bytes: Int)) throws(SystemError) -> [BusValue] {
        var members: [BusValue] = []
        var type: CChar = 0
        var contents: UnsafePointer<CChar>?
        while try check(library.message_peek_type(pointer, &type, &contents)) > 0 {
            members.append(try read(Unicode.Scalar(UInt8(type)), of: text(contents) ?? "", within: &room))
            room.values -= 1
            guard room.values >= 0, room.bytes >= 0 else { throw SystemError(code: EMSGSIZE, action: "use the bus") }
        }
        return members
    }

    private func read(_ type: Unicode.Scalar, of contents: String, within room: inout (values: Int, bytes: Int))
        throws(SystemError) -> BusValue
    {
        func basic<Value: BitwiseCopyable>(_ blank: Value) throws(SystemError) -> Value {
            var value = blank
            try check(withUnsafeMutablePointer(to: &value) { library.message_read_basic(pointer, code(type), $0) })
            return value
        }
        switch type {
        case "b": return .flag(try basic(Int32(0)) != 0)
        case "u": return .number(try basic(0))
        case "t": return .largeNumber(try basic(0))
        case "s", "o":
            guard let start = try basic(UnsafePointer<CChar>?.none) else { return .other }
            room.bytes -= strlen(start)
            return room.bytes < 0 ? .other : type == "s" ? .text(String(cString: start)) : .path(String(cString: start))
        case "h":
            // A copy, which outlives the message.
            let copy = fcntl(try basic(Int32(-1)), F_DUPFD_CLOEXEC, 3)
            return copy < 0 ? .other : .descriptor(Descriptor(copy, name: "a descriptor from the bus"))
        case "a" where contents == "y":
            var start: UnsafeRawPointer?
            var count = 0
            try check(library.message_read_array(pointer, code("y"), &start, &count))
            room.bytes -= count
            return room.bytes < 0 ? .other : .bytes(Secret(copying: UnsafeRawBufferPointer(start: start, count: count)))
        case "a", "v", "r", "e":
            try check(library.message_enter_container(pointer, code(type), contents))
            let inside = BusValue.structure(try readMembers(within: &room))
            try check(library.message_exit_container(pointer))
            return switch type {
            case "a": .array(contents, inside.members)
            case "v": .variant(inside[0])
            case "e": .entry(inside[0], inside[1])
            default: inside
            }
        default:
            try check(library.message_skip(pointer, String(type)))
            return .other
        }
    }

    private func text(_ start: UnsafePointer<CChar>?) -> String? { start.map { String(cString: $0) } }

    private func code(_ type: Unicode.Scalar) -> CChar { CChar(type.value) }
}

extension BusValue {
    fileprivate var typeCode: CChar { CChar(signature.utf8.first ?? 0) }
}

/// An error reply.
package struct BusError: Error {
    package let name: String
    package let message: String

    package init(name: String, message: String) {
        self.name = name
        self.message = message
    }
}

/// sd-bus returns a negative `errno`.
@discardableResult
func check(_ status: Int32) throws(SystemError) -> Int32 {
    guard status >= 0 else { throw SystemError(code: -status, action: "use the bus") }
    return status
}
