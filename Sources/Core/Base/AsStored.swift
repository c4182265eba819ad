/// A value that is written back as the very bytes that it was read from, until it changes.
///
/// Anchors and wrappers authenticate stored bytes. A later release may encode the same value differently, for example
/// a policy with one more key, and that must not disturb them.
@propertyWrapper
package struct AsStored<Value: Equatable & Sendable>: Equatable, Sendable {
    package var wrappedValue: Value {
        didSet { if wrappedValue != oldValue { bytes = nil } }
    }

    /// Nil if the value is new, or has changed since it was read.
    package private(set) var bytes: [UInt8]?

    package var projectedValue: AsStored {
        get { self }
        set { self = newValue }
    }

    package init(wrappedValue: Value) { self.wrappedValue = wrappedValue }

    package init(_ value: Value, readFrom bytes: [UInt8]) {
        wrappedValue = value
        self.bytes = bytes
    }

    package static func == (one: AsStored, other: AsStored) -> Bool { one.wrappedValue == other.wrappedValue }
}
