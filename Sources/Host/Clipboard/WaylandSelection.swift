import Glibc
import MortiseSystem
import MortiseWire

/// The selection of a Wayland compositor, owned through the data-control protocol, which needs no window.
final class WaylandSelection: Selection {
    /// The standard protocol and its predecessor, which use the same opcodes.
    private static let managers = ["ext_data_control_manager_v1", "zwlr_data_control_manager_v1"]
    private static let textTypes = ["text/plain;charset=utf-8", "text/plain", "UTF8_STRING", "TEXT", "STRING"]
    private static let timeout = Duration.seconds(2)

    /// A client numbers its objects in the order in which it makes them.
    private enum Object: UInt32 {
        case display = 1
        case registry, listed, seat, manager, source, device, selected
    }

    private enum Opcode {
        static let sync: UInt32 = 0
        static let getRegistry: UInt32 = 1
        static let bind: UInt32 = 0
        static let createSource: UInt32 = 0
        static let getDevice: UInt32 = 1
        static let offer: UInt32 = 0
        static let setSelection: UInt32 = 0
        // Events.
        static let global: UInt32 = 0
        static let send: UInt32 = 0
        static let cancelled: UInt32 = 1
    }

    private var link: WaylandLink
    private let text: Secret
    private var globals: [String: UInt32] = [:]
    private var reached: Object?
    private var isOwner = true

    var display: Descriptor { link.socket }

    init(_ secret: Secret, on name: String) throws {
        let path = name.hasPrefix("/") ? name : "\(environment("XDG_RUNTIME_DIR") ?? "")/\(name)"
        let noAnswer = MortiseError(noClipboard: "the Wayland display \(name.quoted) does not answer")
        guard let socket = try? UnixSocket.connect(to: path) else { throw noAnswer }
        link = WaylandLink(socket: socket)
        text = secret

        try send(Opcode.getRegistry, to: .display, [Object.registry.rawValue])
        guard try roundTrip(to: .listed) else { throw noAnswer }
        guard try bind(["wl_seat"], as: .seat), try bind(Self.managers, as: .manager) else {
            throw MortiseError(
                noClipboard: "this Wayland compositor has no data-control protocol",
                advice: "Turn Xwayland on, so that DISPLAY is set.")
        }
        try send(Opcode.createSource, to: .manager, [Object.source.rawValue])
        try send(Opcode.getDevice, to: .manager, [Object.device.rawValue, Object.seat.rawValue])
        for type in Self.textTypes + [passwordHint.type] {
            try send(Opcode.offer, to: .source, WaylandLink.words(of: type))
        }
        try send(Opcode.setSelection, to: .device, [Object.source.rawValue])
        guard try roundTrip(to: .selected) else { throw noAnswer }
    }

    func serve() -> Bool {
        guard let events = link.receive() else { return false }
        for event in events {
            switch (Object(rawValue: event.object), event.opcode) {
            case (.registry, Opcode.global):
                if let name = event.word(at: 0), let interface = event.text(at: 1) {
                    globals[interface] = globals[interface] ?? name
                }
            case (.listed, _): reached = .listed
            case (.selected, _): reached = .selected
            case (.source, Opcode.send):
                guard let pipe = link.takeDescriptor() else { return false }
                paste(event.text(at: 0) == passwordHint.type ? passwordHint.value : text, into: pipe)
            case (.source, Opcode.cancelled): isOwner = false
            default: break
            }
        }
        return isOwner
    }

    /// Disconnects. The compositor then drops this source's selection, and never a newer one.
    func clear() { shutdown(display.number, Int32(SHUT_RDWR)) }

    /// Writes to a paste's pipe with a time-out, so that a stalled reader cannot keep the secret on the clipboard.
    private func paste(_ secret: Secret, into pipe: Descriptor) {
        _ = fcntl(pipe.number, F_SETFL, fcntl(pipe.number, F_GETFL) | O_NONBLOCK)
        let deadline = Machine.uptime + Self.timeout
        secret.withExposedBytes { bytes in
            var done = 0
            while done < bytes.count, (try? waitForAny([(pipe, POLLOUT)], until: deadline)) != nil {
                let written = write(pipe.number, bytes.start + done, bytes.count - done)
                guard written > 0 else { return }
                done += written
            }
        }
    }

    /// Binds the first of `interfaces` that the compositor has. False if it has none.
    private func bind(_ interfaces: [String], as object: Object) throws -> Bool {
        guard let interface = interfaces.first(where: globals.keys.contains), let name = globals[interface] else {
            return false
        }
        let version: UInt32 = 1
        try send(Opcode.bind, to: .registry, [name] + WaylandLink.words(of: interface) + [version, object.rawValue])
        return true
    }

    /// Makes a round trip: waits until the compositor has handled all that was sent.
    private func roundTrip(to callback: Object) throws -> Bool {
        try send(Opcode.sync, to: .display, [callback.rawValue])
        let deadline = Machine.uptime + Self.timeout * 3
        while reached != callback, try waitForAny([(display, POLLIN)], until: deadline) != nil, serve() {}
        return reached == callback
    }

    private func send(_ opcode: UInt32, to object: Object, _ arguments: [UInt32]) throws {
        try link.send(opcode, to: object.rawValue, arguments)
    }
}
