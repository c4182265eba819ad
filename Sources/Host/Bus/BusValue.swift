import MortiseSystem

/// An argument of a D-Bus message. Each accessor gives nil, or nothing, for a value of another type.
package indirect enum BusValue: Sendable {
    case flag(Bool)
    case number(UInt32)
    case largeNumber(UInt64)
    case text(String)
    case path(String)
    case bytes(Secret)
    case descriptor(Descriptor)
    case variant(BusValue)
    /// With the signature of an element, which an empty array cannot show.
    case array(String, [BusValue])
    case structure([BusValue])
    case entry(BusValue, BusValue)
    /// A type that Mortise never reads.
    case other

    package static func paths(_ paths: [String]) -> BusValue { .array("o", paths.map(path)) }

    /// `a{sv}`.
    package static func properties(_ properties: [(name: String, value: BusValue)]) -> BusValue {
        .array("{sv}", properties.map { .entry(.text($0.name), .variant($0.value)) })
    }

    package var asFlag: Bool? { if case .flag(let value) = self { value } else { nil } }

    package var asNumber: UInt32? { if case .number(let value) = self { value } else { nil } }

    package var asLargeNumber: UInt64? { if case .largeNumber(let value) = self { value } else { nil } }

    /// A string or an object path.
    package var asText: String? {
        switch self {
        case .text(let text), .path(let text): text
        default: nil
        }
    }

    package var asBytes: Secret? { if case .bytes(let value) = self { value } else { nil } }

    package var asDescriptor: Descriptor? { if case .descriptor(let value) = self { value } else { nil } }

    /// The members of any container.
    package var members: [BusValue] {
        switch self {
        case .array(_, let members), .structure(let members): members
        case .entry(let key, let value): [key, value]
        case .variant(let value): [value]
        default: []
        }
    }

    package subscript(index: Int) -> BusValue { members.dropFirst(index).first ?? .other }

    /// A value of an `a{sv}`, without its variant.
    package subscript(name: String) -> BusValue { members.first { $0[0].asText == name }?[1][0] ?? .other }

    package var signature: String {
        switch self {
        case .flag: "b"
        case .number: "u"
        case .largeNumber: "t"
        case .text: "s"
        case .path: "o"
        case .bytes: "ay"
        case .descriptor: "h"
        case .variant: "v"
        case .array(let element, _): "a" + element
        case .structure: "(\(members.map(\.signature).joined()))"
        case .entry: "{\(members.map(\.signature).joined())}"
        case .other: ""
        }
    }
}
