import MortiseEngine

/// Whether the key verifies its user, by PIN or fingerprint.
///
/// A credential has one secret with verification and another without, so an enrolment keeps its mode for good.
enum Verification: String {
    case off
    case required

    static let option = "uv"

    init(option value: String) throws(FactorError) {
        guard let mode = Self(rawValue: value) else {
            throw FactorError(.badInput, "The option uv cannot be \"\(value)\".", advice: "Use uv=required or uv=off.")
        }
        self = mode
    }
}
