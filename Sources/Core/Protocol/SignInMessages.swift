/// What a device learns before it asks the person for anything.
package struct Greeting: Sendable {
    package let method: Policy.SignIn
    /// The X25519 key to which sign-ins are sealed, so that a proxy which ends TLS sees no password.
    package let sealingKey: [UInt8]

    /// The level of the protocol that both ends speak.
    package let level: Int

    package init(method: Policy.SignIn, sealingKey: [UInt8], level: Int = authorityProtocolLevel) {
        self.method = method
        self.sealingKey = sealingKey
        self.level = level
    }

    package init(_ body: [UInt8]) throws {
        self = try ByteReader.decode(Secret(copying: body)) { reader in
            let method: Policy.SignIn = try reader.choice()
            let sealingKey = try reader.bytes()
            guard reader.remaining > 0 else { return Greeting(method: method, sealingKey: sealingKey, level: 1) }
            let level = try reader.u32()
            guard level > 1 else { throw ByteReader.malformed }
            return Greeting(method: method, sealingKey: sealingKey, level: level)
        }
    }

    package var encoded: [UInt8] {
        ByteWriter.bytes { writer in
            writer.text(method.rawValue)
            writer.bytes(sealingKey)
            if level > 1 { writer.u32(level) }
        }
    }
}

/// Where the person is to go to sign in with their identity provider. Its tokens never reach the device.
package struct Invitation: Sendable {
    package let address: String
    package let code: String
    /// The address with the code filled in, where the provider has one.
    package let shortcut: String?
    package let intervalSeconds: Int
    package let lifeSeconds: Int
    /// The authority's state for this sign-in, encrypted so that only the authority can read it.
    package let ticket: [UInt8]

    package init(
        address: String, code: String, shortcut: String?, intervalSeconds: Int, lifeSeconds: Int, ticket: [UInt8]
    ) {
        self.address = address
        self.code = code
        self.shortcut = shortcut
        self.intervalSeconds = intervalSeconds
        self.lifeSeconds = lifeSeconds
        self.ticket = ticket
    }

    package init(_ body: [UInt8]) throws {
        self = try ByteReader.decode(Secret(copying: body)) { reader in
            Invitation(
                address: try reader.text(), code: try reader.text(), shortcut: try reader.optional { try $0.text() },
                intervalSeconds: try reader.u32(), lifeSeconds: try reader.u32(), ticket: try reader.bytes())
        }
    }

    package var encoded: [UInt8] {
        ByteWriter.bytes { writer in
            for text in [address, code] { writer.text(text) }
            writer.optional(shortcut) { $0.text($1) }
            for seconds in [intervalSeconds, lifeSeconds] { writer.u32(seconds) }
            writer.bytes(ticket)
        }
    }
}

/// The credentials with which a person signs in to an account.
package struct SignInRequest: Sendable {
    package enum Credential: Sendable {
        /// When asking for an invitation.
        case none
        /// The password in NFC, and the digits of the one-time code.
        case password(Secret, code: Secret)
        /// From an ``Invitation``.
        case ticket([UInt8])
    }

    /// What an enrolled device of level 2 adds to a password, in case its vault has an earlier one.
    package struct PasswordUpdate: Sendable {
        /// The version of the password that the vault has. Nil while that is the one with which it enrolled.
        package let version: Int64?
        /// Replaces the data key if the password has changed, so that an old copy of the vault fetches nothing.
        package let dataKey: SharedKey

        package init(version: Int64?, dataKey: SharedKey) {
            self.version = version
            self.dataKey = dataKey
        }
    }

    package let account: Name
    package let credential: Credential
    /// What a device that is enrolling will seal its data requests under. Nil from one that is only signing in again.
    package let dataKey: SharedKey?
    /// The machine's host name, for the administrator's eyes. It proves nothing.
    package let host: String
    package var passwordUpdate: PasswordUpdate?

    package init(account: Name, credential: Credential, dataKey: SharedKey?, host: String) {
        self.account = account
        self.credential = credential
        self.dataKey = dataKey
        self.host = host
    }

    /// The body of `signedRequest`. A sealed box has no associated data, so the request's place travels inside it.
    package func sealed(to sealingKey: [UInt8], in signedRequest: SignedRequest) throws -> [UInt8] {
        let plaintext = ByteWriter.secret { writer in
            writer.list(signedRequest.place) { $0.bytes($1) }
            writer.bytes(account.bytes)
            switch credential {
            case .none: writer.text("none")
            case .password(let password, let code):
                writer.text("password")
                for secret in [password, code] { writer.secret(secret) }
            case .ticket(let ticket):
                writer.text("ticket")
                writer.bytes(ticket)
            }
            writer.optional(dataKey) { $0.secret($1.secret) }
            writer.text(host)
            guard let passwordUpdate else { return }
            writer.optional(passwordUpdate.version) { $0.i64($1) }
            writer.secret(passwordUpdate.dataKey.secret)
        }
        return try KeyPair.seal(plaintext, to: sealingKey)
    }

    package init(opening signedRequest: SignedRequest, with pair: KeyPair) throws {
        guard let plaintext = pair.open(signedRequest.body) else { throw ByteReader.malformed }
        self = try ByteReader.decode(plaintext) { reader in
            guard try reader.list({ try $0.bytes() }) == signedRequest.place else { throw ByteReader.malformed }
            let account = try Name(received: reader.bytes())
            let credential: Credential =
                switch try reader.text() {
                case "none": .none
                case "password": .password(try reader.secret(), code: try reader.secret())
                case "ticket": .ticket(try reader.bytes())
                default: throw ByteReader.malformed
                }
            var request = SignInRequest(
                account: account, credential: credential, dataKey: try reader.optional { try SharedKey($0.secret()) },
                host: try reader.text())
            if reader.remaining > 0 {
                request.passwordUpdate = PasswordUpdate(
                    version: try reader.optional { try $0.i64() }, dataKey: try SharedKey(reader.secret()))
            }
            return request
        }
    }
}
