import CMortiseBus
import Glibc
import MortiseSystem
import MortiseWire

/// A connection to a message bus, through sd-bus. Only ``ask(_:of:with:within:)`` and ``flush()`` wait.
package final class Bus {
    /// An object that can be called.
    package struct Target: Sendable {
        package let owner: String
        package let path: String
        package let interface: String

        package init(owner: String, path: String, interface: String) {
            self.owner = owner
            self.path = path
            self.interface = interface
        }
    }

    /// What `receive` found.
    package enum Progress {
        case message(BusMessage)
        /// Housekeeping, after which there may be more.
        case other
        case nothing
    }

    package static let daemon = Target(
        owner: "org.freedesktop.DBus", path: "/org/freedesktop/DBus", interface: "org.freedesktop.DBus")
    package static let logind = Target(
        owner: "org.freedesktop.login1", path: "/org/freedesktop/login1", interface: "org.freedesktop.login1.Manager")
    package static let properties = "org.freedesktop.DBus.Properties"

    package static var systemAddress: String {
        environment("DBUS_SYSTEM_BUS_ADDRESS") ?? "unix:path=/run/dbus/system_bus_socket"
    }

    private let library: mortise_bus_library
    private var pointer: OpaquePointer?

    package init(address: String, library: mortise_bus_library) throws(SystemError) {
        self.library = library
        try check(library.new(&pointer))
        try check(library.set_address(pointer, address))
        try check(library.set_bus_client(pointer, 1))
        try check(library.start(pointer))
    }

    deinit { _ = library.close_unref(pointer) }

    /// What to wait for before the next `receive`.
    package var source: pollfd {
        pollfd(fd: library.get_fd(pointer), events: Int16(clamping: max(0, library.get_events(pointer))), revents: 0)
    }

    /// Sends a call, and returns the number that its reply will have.
    @discardableResult
    package func call(_ method: String, of target: Target, with arguments: [BusValue] = []) throws(SystemError)
        -> UInt64
    {
        try send(newCall(method, of: target, with: arguments))
    }

    /// Sends a call, and waits for its reply. Other messages are kept for `receive`.
    @discardableResult
    package func ask(
        _ method: String, of target: Target, with arguments: [BusValue] = [], within time: Duration = .seconds(25)
    )
        throws -> BusValue
    {
        let call = try newCall(method, of: target, with: arguments)
        var error = sd_bus_error()
        var reply: OpaquePointer?
        defer { library.error_free(&error) }
        guard library.call(pointer, call.pointer, UInt64(time.milliseconds * 1000), &error, &reply) >= 0 else {
            throw BusError(
                name: error.name.map { String(cString: $0) } ?? "",
                message: error.message.map { String(cString: $0) } ?? "")
        }
        let results = BusMessage(reply, library: library).arguments
        guard case .other = results else { return results }
        throw BusError(
            name: "org.freedesktop.DBus.Error.InconsistentMessage",
            message: "The reply from \(target.path) is too large, or has a character that D-Bus does not allow.")
    }

    package func reply(to call: BusMessage, with values: [BusValue]) throws(SystemError) {
        try send(message(with: values) { library.message_new_method_return(call.pointer, &$0) })
    }

    package func reply(to call: BusMessage, with failure: BusError) throws(SystemError) {
        var error = sd_bus_error()
        _ = library.error_set(&error, failure.name, failure.message)
        defer { library.error_free(&error) }
        try send(message(with: []) { library.message_new_method_error(call.pointer, &$0, &error) })
    }

    /// Sends a signal to `receiver` alone, or with nil to all who listen.
    package func signal(
        _ name: String, of interface: String, at path: String, to receiver: String? = nil, with values: [BusValue]
    ) throws(SystemError) {
        let signal = try message(with: values) { library.message_new_signal(pointer, &$0, path, interface, name) }
        if let receiver { try check(library.message_set_destination(signal.pointer, receiver)) }
        try send(signal)
    }

    /// Asks the bus for the signals that match a rule.
    package func listen(for rule: String) throws(SystemError) {
        try call("AddMatch", of: Self.daemon, with: [.text("type='signal',\(rule)")])
    }

    /// Throws once the connection is lost.
    package func receive() throws(SystemError) -> Progress {
        var message: OpaquePointer?
        let status = library.process(pointer, &message)
        if let message { return .message(BusMessage(message, library: library)) }
        return try check(status) > 0 ? .other : .nothing
    }

    package func flush() throws(SystemError) { try check(library.flush(pointer)) }

    private func newCall(_ method: String, of target: Target, with arguments: [BusValue]) throws(SystemError)
        -> BusMessage
    {
        try message(with: arguments) {
            library.message_new_method_call(pointer, &$0, target.owner, target.path, target.interface, method)
        }
    }

    private func message(with values: [BusValue], make: (inout OpaquePointer?) -> Int32) throws(SystemError)
        -> BusMessage
    {
        var made: OpaquePointer?
        try check(make(&made))
        let message = BusMessage(made, library: library)
        for value in values { try message.append(value) }
        return message
    }

    @discardableResult
    private func send(_ message: BusMessage) throws(SystemError) -> UInt64 {
        var number: UInt64 = 0
        defer { extendLifetime(message) }
        try check(library.send(pointer, message.pointer, &number))
        return number
    }
}
