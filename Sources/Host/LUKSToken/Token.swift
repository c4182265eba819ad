import CCryptsetup
import CLibc

/// What `mortise disk enroll` wrote into the header. Whoever had the disk may have changed it.
struct Token: ~Copyable {
    private let json: OpaquePointer
    /// Whose vault has the key, in decimal digits.
    let uidText: CText
    /// Where that user's agent was.
    let socket: CText?

    var uid: uid_t { uidText.leadingNumber }

    init?(_ text: UnsafePointer<CChar>?) {
        guard let text, let json = json_tokener_parse(text) else { return nil }
        let digits: CText = "0123456789"
        guard let uid = Self.text(named: "mortise-uid", in: json), 1...10 ~= uid.bytes.count,
            strspn(uid.start, digits.start) == uid.bytes.count
        else {
            json_object_put(json)
            return nil
        }
        self.json = json
        uidText = uid
        // Root connects to it, so it must at least be named as an agent's socket is.
        socket = Self.text(named: "mortise-socket", in: json).flatMap { path in
            path.after("/") != nil && strrchr(path.start, Int32(UInt8(ascii: "/"))).map { CText($0) } == "/agent.sock"
                ? path : nil
        }
    }

    deinit { json_object_put(json) }

    private static func text(named name: CText, in object: OpaquePointer) -> CText? {
        guard let value = json_object_object_get(object, name.start), json_object_is_type(value, json_type_string) != 0
        else { return nil }
        return json_object_get_string(value).map { CText($0) }
    }
}
