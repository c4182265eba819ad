extension Header {
    /// Whether the account's password has changed since the vault was given it.
    package var hasFormerPassword: Bool {
        guard let password = accountPassword else { return false }
        return membership?.escrow.passwordVersion ?? password.enrolledVersion != password.version
    }

    var lacksEscrow: Bool { accountPassword != nil && membership?.escrow.sealedAccountKey == nil }

    /// Seals a new escrow. The old one goes in any case, since it may hold a former account key.
    mutating func renewEscrow(of account: AccountKey, dataKey: SharedKey) throws {
        let publicKey = hasFormerPassword ? nil : accountPassword?.escrowKey(openedWith: dataKey)
        membership?.escrow.sealedAccountKey = try publicKey.map { try KeyPair.seal(account.secret, to: $0) }
    }

    /// The keys in the escrow. Nil if there is none, or if `seed` is not that of its key pair.
    package func openEscrow(with seed: Secret) throws -> VaultKeys? {
        guard seed.count == keyBytes, let sealed = membership?.escrow.sealedAccountKey,
            let account = KeyPair(seed: seed).open(sealed)
        else { return nil }
        return try openKeyring(with: AccountKey(account)).keys
    }

    private var accountPassword: GrantDetails.Password? {
        policy.signIn == .password ? membership?.grant.details?.password : nil
    }
}
