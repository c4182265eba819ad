import MortiseCore

/// A person's claim to an account, by either method, and what follows once it is proved.
struct SignIn {
    let desk: Desk
    let petition: Petition
    let peer: Peer
    let request: SignInRequest
    private let method: Policy.SignIn

    init(_ petition: Petition, from peer: Peer, at desk: Desk) throws {
        (self.desk, self.petition, self.peer) = (desk, petition, peer)
        let device = try desk.device(of: petition)
        request = try SignInRequest(opening: petition, with: desk.keys.sealing)
        method = try desk.method()
        guard device != nil || request.dataKey != nil || petition.endpoint == .invite else { throw Desk.unknownDevice }
        guard device == nil || device?.account == request.account else {
            throw MortiseError(
                .refused, "This device is enrolled in another account.", advice: "Run `mortise sign-in --reset`.")
        }
    }

    func finish() throws -> Desk.Answer {
        switch request.credential {
        case .password(let password, let code):
            try require(.password)
            return try finish(password: password, code: code)
        case .ticket(let ticket):
            try require(.sso)
            return try finish(ticket: ticket)
        case .none: throw ByteReader.malformed
        }
    }

    func require(_ wanted: Policy.SignIn) throws {
        guard wanted != method else { return }
        throw MortiseError(
            .refused, "People sign in to this authority \(method == .sso ? "by single sign-on" : "with a password").",
            advice: "Run `mortise sign-in --reset`.")
    }

    /// Enrols or renews the device. `prove` has the last word on the credentials, with the account locked.
    ///
    /// A refusal undoes the transaction, and so uses up no code.
    func admit(by means: String, prove: (Store) throws -> Account) throws -> Desk.Answer {
        let (device, body) = try desk.writing { store in
            let account = try prove(store)
            let known = try store.device(unlessRevoked: petition.device)
            guard !account.isDisabled else {
                throw Failure(
                    "the account is disabled",
                    told: MortiseError(
                        .refused, "The account is disabled.", advice: "Ask the authority's administrator."))
            }
            try audit(.signIn, in: store, means)
            var body: [UInt8] = []
            if let dataKey = request.dataKey {
                try store.enroll(petition.device, in: account, by: method, dataKey: dataKey, host: request.host)
                try audit(.enrolled, in: store)
            } else if let known, known.account == account.name {
                if method == .password { body = try updatePassword(of: known, in: account, store: store) }
                try store.renewSignIn(of: known, by: method)
            } else {
                throw Desk.unknownDevice
            }
            return (try store.device(petition.device), body)
        }
        guard let device else { throw Desk.unknownDevice }
        return (.granted(try desk.grant(to: device, answering: petition)), body)
    }

    /// A sign-in that goes into the audit log as failed, with more of a reason than the person is told.
    struct Failure: Error {
        let reason: String
        let told: MortiseError

        init(_ reason: String, told: MortiseError) { (self.reason, self.told) = (reason, told) }
    }

    /// Only a try that is charged is logged, so that a stranger cannot fill the log.
    func loggingFailure(charging ration: Ration?, _ attempt: () throws -> Desk.Answer) throws -> Desk.Answer {
        do { return try attempt() } catch let failure as Failure {
            // Whoever must wait does not get to take the database's lock.
            if let ration { try desk.glance { try $0.check(ration) } }
            try desk.writing { store in
                if let ration { try store.charge(ration) }
                try audit(.signInFailed, in: store, failure.reason)
            }
            throw failure.told
        }
    }

    func audit(_ event: AuditEntry.Event, in store: Store, _ detail: String = "") throws {
        try store.audit(event, account: request.account, device: petition.device.id, from: peer.text, detail)
    }
}
