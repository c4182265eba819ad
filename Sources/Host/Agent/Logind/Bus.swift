import CMortiseBus
import Glibc
import MortiseCore

/// A connection to a message bus, through sd-bus. None of its calls waits, so a bus that hangs holds nothing up.
final class Bus {
    /// An object that can be called.
    struct Target {
        let owner: String
        let path: String
        let interface: String
    }

    /// A signal or a reply, whose arguments are read in order. A read gives nil at the end, or at another type.
    final class Message {
        private let library: mortise_bus_library
        fileprivate let pointer: OpaquePointer

        fileprivate init(_ pointer: OpaquePointer, library: mortise_bus_library) {
            self.pointer = pointer
            self.library = library
        }

        deinit { _ = library.message_unref(pointer) }

        /// The bus itself fills this in, so no sender can choose it.
        var sender: String? { library.message_get_sender(pointer).map { String(cString: $0) } }

        var path: String? { library.message_get_path(pointer).map { String(cString: $0) } }

        var isError: Bool { library.message_is_method_error(pointer, nil) > 0 }

        /// The serial number of the call that this message answers.
        var answeredCall: UInt64? {
            var number: UInt64 = 0
            return library.message_get_reply_cookie(pointer, &number) >= 0 ? number : nil
        }

        func isSignal(_ name: String, of interface: String) -> Bool {
            library.message_is_signal(pointer, interface, name) > 0
        }

        func text() -> String? { string("s") }

        func objectPath() -> String? { string("o") }

        func number() -> UInt32? { read("u", into: 0) }

        func flag() -> Bool? { read("b", into: Int32(0)).map { $0 != 0 } }

        /// A copy, which outlives the message.
        func descriptor(named name: String) -> Descriptor? {
            guard let own = read("h", into: Int32(-1)), case let copy = fcntl(own, F_DUPFD_CLOEXEC, 3), copy >= 0 else {
                return nil
            }
            return Descriptor(copy, name: name)
        }

        /// A variant's value if it is a boolean. A variant of any other type is skipped.
        func flagInVariant() -> Bool? {
            if let flag = inside("v", "b", flag) { return flag }
            _ = library.message_skip(pointer, "v")
            return nil
        }

        /// The same for a string.
        func textInVariant() -> String? {
            if let text = inside("v", "s", text) { return text }
            _ = library.message_skip(pointer, "v")
            return nil
        }

        /// The items of an array of structures, "(su)", or of a dictionary, "{sv}". `item` must read every field.
        func items<Item>(of signature: String, _ item: () -> Item?) -> [Item]? {
            let type: Unicode.Scalar = signature.first == "{" ? "e" : "r"
            let fields = signature.dropFirst().dropLast()
            return inside("a", signature) {
                var items: [Item] = []
                while let next = inside(type, String(fields), item) { items.append(next) }
                return items
            }
        }

        private func inside<Value>(_ type: Unicode.Scalar, _ contents: String, _ read: () -> Value?) -> Value? {
            guard library.message_enter_container(pointer, CChar(type.value), contents) > 0 else { return nil }
            let value = read()
            return library.message_exit_container(pointer) >= 0 ? value : nil
        }

        private func string(_ type: Unicode.Scalar) -> String? {
            read(type, into: UnsafePointer<CChar>?.none)?.map { String(cString: $0) }
        }

        private func read<Value: BitwiseCopyable>(_ type: Unicode.Scalar, into blank: Value) -> Value? {
            var value = blank
            let status = withUnsafeMutablePointer(to: &value) {
                library.message_read_basic(pointer, CChar(type.value), $0)
            }
            return status > 0 ? value : nil
        }
    }

    /// What `receive` found.
    enum Progress {
        case message(Message)
        /// Housekeeping, after which there may be more.
        case other
        case nothing
    }

    static let daemon = Target(
        owner: "org.freedesktop.DBus", path: "/org/freedesktop/DBus", interface: "org.freedesktop.DBus")

    private let library: mortise_bus_library
    private var pointer: OpaquePointer?

    init(address: String, library: mortise_bus_library) throws(SystemError) {
        self.library = library
        try check(library.new(&pointer))
        try check(library.set_address(pointer, address))
        try check(library.set_bus_client(pointer, 1))
        try check(library.start(pointer))
    }

    deinit { _ = library.close_unref(pointer) }

    /// What to wait for before the next `receive`.
    var source: pollfd {
        pollfd(fd: library.get_fd(pointer), events: Int16(clamping: max(0, library.get_events(pointer))), revents: 0)
    }

    /// Sends a call, and returns the number that its reply will have.
    @discardableResult
    func call(_ method: String, of target: Target, with arguments: [String] = []) throws(SystemError) -> UInt64 {
        var message: OpaquePointer?
        var number: UInt64 = 0
        try check(
            library.message_new_method_call(pointer, &message, target.owner, target.path, target.interface, method))
        defer { _ = library.message_unref(message) }
        for text in arguments { try check(library.message_append_basic(message, CChar(UInt8(ascii: "s")), text)) }
        try check(library.send(pointer, message, &number))
        return number
    }

    /// Throws once the connection is lost.
    func receive() throws(SystemError) -> Progress {
        var message: OpaquePointer?
        let status = library.process(pointer, &message)
        if let message { return .message(Message(message, library: library)) }
        try check(status)
        return status > 0 ? .other : .nothing
    }

    private func check(_ status: Int32) throws(SystemError) {
        guard status >= 0 else { throw SystemError(code: -status, action: "use the system bus") }
    }
}
