/// What lets a managed vault take the account's new password without the former one, and without any other factor.
///
/// The account key is sealed to a key pair that only the authority can derive, and is stored only in the header, under
/// the device key. The authority gives out that pair's seed at a sign-in with a later password. So neither the device
/// nor the authority can open the escrow alone.
package struct PasswordEscrow: Equatable, Sendable {
    /// The version of the account's password that the vault has. Nil while that is the one with which it enrolled.
    package var passwordVersion: Int64?
    /// Nil until the vault has been unlocked under an authority of level 2.
    var sealedAccountKey: [UInt8]?
}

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
        policy.signIn == .password ? membership?.grant.standing?.password : nil
    }
}
