/// The errors of a device key that change what the vault does next.
@nonexhaustive(warn) public enum DeviceKeyError: Error, Equatable, Sendable {
    /// The binding is not on this device and never will be, for the reason given. Only `recover` opens the vault.
    case lost(String)
    /// The device checked the guess, and it is wrong. `triesLeft` is its own count, if that can be read.
    case wrong(triesLeft: Int?)
    /// The device will never check another guess for this state.
    case exhausted
    /// The device failed after it may have counted the guess, so the guess costs a try.
    case unanswered(MortiseError)

    package static let missingKey = lost(
        "This device does not have the vault's device key: it was lost, or the vault is a copy.")
}

extension MortiseError {
    package static let damagedDeviceKey = MortiseError(
        .damaged, "The device key is damaged.", remedy: .recover, cause: .deviceKeyLost)
}
