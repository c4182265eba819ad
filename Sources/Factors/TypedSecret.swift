import MortiseEngine

/// Checks that the typed factors share. None of them makes a `String` of the secret.
extension Secret {
    func require(characters minimum: Int, as noun: String) throws(FactorError) {
        // The vault has checked that this is UTF-8, where each character has one byte that is not 10xxxxxx.
        guard withExposedBytes({ $0.count { $0 & 0xc0 != 0x80 } }) >= minimum else {
            throw FactorError(
                .unsuitable, "A \(noun) must have at least \(minimum) characters.", advice: "Choose a longer one.")
        }
    }
}
