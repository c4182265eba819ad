/// What ties a vault to one machine.
///
/// Each vault has a *binding*: a random name, under which the device keeps that vault's key and anchor. A method
/// throws ``DeviceKeyError/lost(_:)`` when the binding is gone for good. Any other error is taken to pass, and
/// neither costs a try nor lets `recover` replace the key.
public protocol DeviceKey: Sendable {
    /// What keeps the keys. Only hardware satisfies `requireHardwareKey`, or allows a PIN by default.
    var protection: DeviceProtection { get }

    /// Makes the keys of a new binding, durably.
    func create(_ binding: [UInt8]) throws

    /// The 32-byte key that seals the vault's header, and the digest that was last anchored, if there is one.
    func open(_ binding: [UInt8]) throws -> (headerKey: Secret, anchor: [UInt8]?)

    /// Whether the binding would still open with `headerKey`. It is asked before every prompt, so it should be quick.
    func holds(_ headerKey: Secret, for binding: [UInt8]) throws -> Bool

    /// Prepares to bind a stretched guessable secret, and returns the state for ``bind(_:state:under:)``.
    ///
    /// `tries` is how many misses in a row a device that can count should allow, or nil for no limit.
    func enroll(_ stretched: Secret, tries: Int?, under binding: [UInt8]) throws -> [UInt8]

    /// Turns a stretched guess into 32 bytes that only this device can make.
    ///
    /// A device that counts tries throws ``DeviceKeyError/wrong(triesLeft:)`` or ``DeviceKeyError/exhausted``.
    func bind(_ stretched: Secret, state: [UInt8], under binding: [UInt8]) throws -> Secret

    /// Releases every state of the binding except these, whether it was replaced or was never stored.
    ///
    /// Best effort. It is never called during ``enroll(_:tries:under:)``.
    func keep(only states: [[UInt8]], under binding: [UInt8])

    /// Replaces the anchor, durably, somewhere that a copy of the vault's folder does not include.
    ///
    /// After a failure or a crash the anchor must be either the old one or the new.
    func setAnchor(_ digest: [UInt8], of binding: [UInt8]) throws

    /// Destroys a binding's keys and anchor, if they exist.
    func destroy(_ binding: [UInt8]) throws

    /// A lower bound on how long the device has had power, if it has a clock that nobody can set back.
    func poweredTime(for binding: [UInt8]) throws -> Duration?
}

extension DeviceKey {
    /// By default, by opening the binding again.
    public func holds(_ headerKey: Secret, for binding: [UInt8]) throws -> Bool {
        try open(binding).headerKey.matches(headerKey)
    }

    /// By default there is no state to release.
    public func keep(only states: [[UInt8]], under binding: [UInt8]) {}

    /// By default there is no such clock.
    public func poweredTime(for binding: [UInt8]) throws -> Duration? { nil }
}
