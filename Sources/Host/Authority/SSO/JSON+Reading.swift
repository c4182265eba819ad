import CJOSE
import MortiseCore

/// Reads an identity provider's JSON with Jansson. Every string is read as a secret, since some are tokens.
extension JSON {
    /// Nil unless it is an object, with no key twice.
    init?(object bytes: UnsafeRawBufferPointer) {
        let text = UnsafeRawPointer(bytes.start).assumingMemoryBound(to: CChar.self)
        guard let root = json_loadb(text, bytes.count, Int(JSON_REJECT_DUPLICATES), nil) else { return nil }
        defer { json_decref(root) }
        guard root.pointee.type == JSON_OBJECT else { return nil }
        self.init(root, depth: 0)
    }

    private init(_ value: UnsafeMutablePointer<json_t>?, depth: Int) {
        switch depth < Limits.Server.providerAnswerDepth ? value?.pointee.type : nil {
        case JSON_TRUE: self = .bool(true)
        case JSON_FALSE: self = .bool(false)
        case JSON_INTEGER, JSON_REAL: self = .number(Int(min(max(json_number_value(value), -1e15), 1e15)))
        case JSON_STRING:
            let bytes = UnsafeRawBufferPointer(start: json_string_value(value), count: json_string_length(value))
            self = .secret(Secret(copying: bytes))
        case JSON_ARRAY:
            self = .array((0..<json_array_size(value)).map { JSON(json_array_get(value, $0), depth: depth + 1) })
        case JSON_OBJECT:
            let members = sequence(state: json_object_iter(value)) { next in
                next.map { exchange(&next, with: json_object_iter_next(value, $0)) }
            }
            self = .object(
                members.map {
                    (String(cString: json_object_iter_key($0)), JSON(json_object_iter_value($0), depth: depth + 1))
                })
        default: self = .null
        }
    }

    subscript(key: String) -> JSON? {
        guard case .object(let members) = self else { return nil }
        return members.first { $0.0 == key }?.1
    }

    var asSecret: Secret? { if case .secret(let secret) = self { secret } else { nil } }

    var asText: String? { asSecret?.withExposedBytes { String(decoding: $0, as: UTF8.self) } }

    /// Some providers put their numbers in quotation marks.
    var asNumber: Int? { if case .number(let number) = self { number } else { asText.flatMap { Int($0) } } }

    /// A single value counts as a list of one.
    var asList: [JSON] { if case .array(let items) = self { items } else { [self] } }
}
