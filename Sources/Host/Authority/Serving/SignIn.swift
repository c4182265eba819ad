import MortiseCore

/// A person's claim to an account, by either method, and what follows once it is proved.
struct SignIn {
    let handler: RequestHandler
    let signedRequest: SignedRequest
    let peer: Peer
    let request: SignInRequest
    private let method: Policy.SignIn

    init(_ signedRequest: SignedRequest, from peer: Peer, at handler: RequestHandler) throws {
        self.handler = handler
        self.signedRequest = signedRequest
        self.peer = peer
        let device = try handler.device(of: signedRequest)
        request = try SignInRequest(opening: signedRequest, with: handler.keys.sealing)
        method = try handler.method()
        guard device != nil || request.dataKey != nil || signedRequest.endpoint == .invite else {
            throw RequestHandler.unknownDevice
        }
        guard device == nil || device?.account == request.account else {
            throw MortiseError(
                .refused, "This device is enrolled in another account.", advice: "Run `mortise sign-in --reset`.")
        }
    }

    func finish() throws -> RequestHandler.Answer {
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
    func admit(by credentials: String, prove: (Store) throws -> Account) throws -> RequestHandler.Answer {
        let (device, body) = try handler.writing { store in
            let account = try prove(store)
            let known = try store.device(unlessRevoked: signedRequest.device)
            guard !account.isDisabled else {
                throw Failure(
                    "the account is disabled",
                    told: MortiseError(
                        .refused, "The account is disabled.", advice: "Ask the authority's administrator."))
            }
            try audit(.signIn, in: store, credentials)
            var body: [UInt8] = []
            if let dataKey = request.dataKey {
                try store.enroll(signedRequest.device, in: account, by: method, dataKey: dataKey, host: request.host)
                try audit(.enrolled, in: store)
            } else if let known, known.account == account.name {
                if method == .password { body = try updatePassword(of: known, in: account, store: store) }
                try store.renewSignIn(of: known, by: method)
            } else {
                throw RequestHandler.unknownDevice
            }
            return (try store.device(signedRequest.device), body)
        }
        guard let device else { throw RequestHandler.unknownDevice }
        return (.granted(try handler.grant(to: device, answering: signedRequest)), body)
    }

    /// A sign-in that goes into the audit log as failed, with more of a reason than the person is told.
    struct Failure: Error {
        let reason: String
        let told: MortiseError

        init(_ reason: String, told: MortiseError) {
            self.reason = reason
            self.told = told
        }
    }

    /// Only a try that is charged is logged, so that a stranger cannot fill the log.
    func loggingFailure(charging rateLimit: RateLimit?, _ attempt: () throws -> RequestHandler.Answer) throws
        -> RequestHandler.Answer
    {
        do { return try attempt() } catch let failure as Failure {
            // Whoever must wait does not get to take the database's lock.
            if let rateLimit { try handler.glance { try $0.check(rateLimit) } }
            try handler.writing { store in
                if let rateLimit { try store.charge(rateLimit) }
                try audit(.signInFailed, in: store, failure.reason)
            }
            throw failure.told
        }
    }

    func audit(_ event: AuditEntry.Event, in store: Store, _ detail: String = "") throws {
        try store.audit(event, account: request.account, device: signedRequest.device.id, from: peer.text, detail)
    }
}
