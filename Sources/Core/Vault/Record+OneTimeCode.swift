extension Record {
    /// The current one-time code, by the vault's clock, from the `otpauth://totp/` address or base32 key in `field`.
    ///
    /// Throws `notFound` if there is no such field, and `badInput` if it holds neither. See ``OneTimeCode``.
    public func oneTimeCode(from field: String = "totp") throws -> Secret {
        try OneTimeCode(self.field(field), from: field).code(at: vault.contents.clock.now().wallTime)
    }
}
