import CMortiseXCB
import Glibc
import MortiseSystem
import MortiseWire

/// The `CLIPBOARD` selection of an X server, owned as the ICCCM describes.
final class X11Selection: Selection {
    private static let textTypes = ["UTF8_STRING", "text/plain;charset=utf-8", "text/plain", "TEXT", "STRING"]
    private static let timeout = Duration.seconds(5)
    /// How long clipboard managers are given to fetch the empty text that replaces the secret.
    private static let clearingTime = Duration.milliseconds(500)

    let display: Descriptor
    private let xcb: mortise_xcb
    private let connection: OpaquePointer
    private let window: xcb_window_t
    private var atoms: [String: xcb_atom_t] = [:]
    /// The server's time when the selection was taken.
    private var since: xcb_timestamp_t?
    private var isOwner = true
    private var text: Secret

    init(_ secret: Secret) throws {
        guard let xcb = mortise_load_xcb()?.pointee else {
            throw MortiseError(noClipboard: "libxcb is not installed", advice: "Install the package libxcb1.")
        }
        let refusal = MortiseError(
            noClipboard: "the X display \((environment("DISPLAY") ?? "").quoted) does not answer")
        guard let connection = xcb.connect(nil, nil), xcb.connection_has_error(connection) == 0,
            let root = xcb.setup_roots_iterator(xcb.get_setup(connection)).data?.pointee.root
        else { throw refusal }
        self.xcb = xcb
        self.connection = connection
        text = secret
        display = Descriptor(xcb.get_file_descriptor(connection), name: "the display")
        window = xcb.generate_id(connection)
        _ = xcb.create_window(
            connection, 0, window, root, 0, 0, 1, 1, 0, UInt16(XCB_WINDOW_CLASS_INPUT_ONLY.rawValue), 0,
            XCB_CW_EVENT_MASK.rawValue, [XCB_EVENT_MASK_PROPERTY_CHANGE.rawValue])

        // A client learns the server's time only from an event, so it causes one.
        store([], typed: XCB_ATOM_INTEGER.rawValue, in: atom("TIMESTAMP"), of: window)
        let deadline = Machine.uptime + Self.timeout
        while serve(), since == nil, try waitForAny([(display, POLLIN)], until: deadline) != nil {}
        guard claim() else { throw refusal }
    }

    func serve() -> Bool {
        repeat {
            while let event = xcb.poll_for_event(connection) { handle(event) }
            _ = xcb.flush(connection)
            // Flushing may have read more events into libxcb's queue, which polling the descriptor would not show.
        } while xcb.poll_for_event(connection).map(handle) != nil
        return isOwner && xcb.connection_has_error(connection) == 0
    }

    /// Offers empty text for a moment, since a clipboard manager restores its own copy when an owner simply exits.
    func clear() {
        text = Secret(copying: [])
        guard isOwner, claim() else { return }
        let deadline = Machine.uptime + Self.clearingTime
        while serve(), Machine.uptime < deadline, (try? waitForAny([(display, POLLIN)], until: deadline)) != nil {}
    }

    /// The server ignores a claim that is dated before the latest, so a second one cannot displace a newer copy.
    private func claim() -> Bool {
        guard let since else { return false }
        let clipboard = atom("CLIPBOARD")
        _ = xcb.set_selection_owner(connection, window, clipboard, since)
        let reply = xcb.get_selection_owner_reply(connection, xcb.get_selection_owner(connection, clipboard), nil)
        defer { free(reply) }
        return reply?.pointee.owner == window
    }

    private func handle(_ event: UnsafeMutablePointer<xcb_generic_event_t>) {
        defer { free(event) }
        let raw = UnsafeRawPointer(event)
        // The top bit marks an event that a client sent.
        switch Int32(event.pointee.response_type & 0x7f) {
        case XCB_PROPERTY_NOTIFY: since = since ?? raw.load(as: xcb_property_notify_event_t.self).time
        case XCB_SELECTION_CLEAR: isOwner = false
        case XCB_SELECTION_REQUEST: answer(raw.load(as: xcb_selection_request_event_t.self))
        default: break
        }
    }

    private func answer(_ request: xcb_selection_request_event_t) {
        let none = XCB_ATOM_NONE.rawValue
        var property = request.property == none ? request.target : request.property
        switch request.target {
        case atom("TARGETS"):
            let types = ["TARGETS", "TIMESTAMP", passwordHint.type] + Self.textTypes
            store(types.map(atom), typed: XCB_ATOM_ATOM.rawValue, in: property, of: request.requestor)
        case atom("TIMESTAMP"):
            store([since ?? 0], typed: XCB_ATOM_INTEGER.rawValue, in: property, of: request.requestor)
        case atom(passwordHint.type):
            store(passwordHint.value, typed: request.target, in: property, of: request.requestor)
        case let target where Self.textTypes.map(atom).contains(target):
            store(
                text, typed: target == atom("TEXT") ? atom("UTF8_STRING") : target, in: property, of: request.requestor)
        default:
            property = none
        }
        let notice = xcb_selection_notify_event_t(
            response_type: UInt8(XCB_SELECTION_NOTIFY), pad0: 0, sequence: 0, time: request.time,
            requestor: request.requestor, selection: request.selection, target: request.target, property: property)
        // Every event is sent as 32 bytes.
        let padded = withUnsafeBytes(of: notice) {
            $0.map(CChar.init(bitPattern:)) + repeatElement(0, count: 32 - $0.count)
        }
        _ = xcb.send_event(connection, 0, request.requestor, 0, padded)
    }

    private func store(_ words: [UInt32], typed type: xcb_atom_t, in property: xcb_atom_t, of window: xcb_window_t) {
        let replace = UInt8(XCB_PROP_MODE_REPLACE.rawValue)
        _ = xcb.change_property(connection, replace, window, property, type, 32, UInt32(words.count), words)
    }

    private func store(_ bytes: Secret, typed type: xcb_atom_t, in property: xcb_atom_t, of window: xcb_window_t) {
        let replace = UInt8(XCB_PROP_MODE_REPLACE.rawValue)
        bytes.withExposedBytes {
            _ = xcb.change_property(connection, replace, window, property, type, 8, UInt32($0.count), $0.start)
        }
    }

    private func atom(_ name: String) -> xcb_atom_t {
        if let atom = atoms[name] { return atom }
        let reply = xcb.intern_atom_reply(
            connection, xcb.intern_atom(connection, 0, UInt16(name.utf8.count), name), nil)
        defer { free(reply) }
        atoms[name] = reply?.pointee.atom
        return reply?.pointee.atom ?? XCB_ATOM_NONE.rawValue
    }
}
