import MortiseCore

/// One sign-in request, by password or single sign-on, and the enrolment or renewal that follows it.
struct SignIn {
    let handler: RequestHandler
    let signedRequest: SignedRequest
    let peer: Peer
    let request: SignInRequest
    /// The account that is signed in to. With single sign-on, an e-mail address may differ in case from the request's.
    var account: Name
    private let method: Policy.SignIn

    init(_ signedRequest: SignedRequest, of device: Device?, from peer: Peer, at handler: RequestHandler) throws {
        self.handler = handler
        self.signedRequest = signedRequest
        self.peer = peer
        request = try SignInRequest(opening: signedRequest, with: handler.signer(of: signedRequest).sealing)
        method = try handler.method()
        account = request.account
        if method == .sso, let known = try handler.withStoreBriefly({ [account] in try $0.account(meantBy: account) }) {
            account = known.name
        }
        guard device != nil || request.dataKey != nil || signedRequest.endpoint == .invite else {
            throw RequestHandler.unknownDevice
        }
        guard device == nil || device?.account == account else {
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

    /// Enrols or renews the device. `prove` locks the account and makes the final check of the credentials.
    ///
    /// A refusal rolls the transaction back, so no one-time code is used up.
    func admit(by credentials: String, prove: (Store) throws -> Account) throws -> RequestHandler.Answer {
        let (device, body) = try handler.writing { store in
            let account = try prove(store)
            let known = try store.device(unlessRevoked: signedRequest.device)
            guard !account.isDisabled else {
                throw Failure(
                    reason: "the account is disabled",
                    shownError: MortiseError(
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
            guard let device = try store.device(unlessRevoked: signedRequest.device) else {
                throw RequestHandler.unknownDevice
            }
            try Store.note([device.number: handler.checkIn(from: signedRequest, of: device)], in: store.sql)
            return (device, body)
        }
        return (.granted(try handler.grant(to: device, answering: signedRequest)), body)
    }

    /// A failed sign-in. The audit log gets `reason`, which says more than the person is shown.
    struct Failure: Error {
        let reason: String
        let shownError: MortiseError
    }

    /// Only tries that count against a rate limit are logged, so that a stranger cannot push the others out quickly.
    func loggingFailure(charging rateLimit: RateLimit?, _ attempt: () throws -> RequestHandler.Answer) throws
        -> RequestHandler.Answer
    {
        do { return try attempt() } catch let failure as Failure {
            // Checked first, so that a rate-limited client does not take the database's write lock.
            if let rateLimit { try handler.withStoreBriefly { try $0.check(rateLimit) } }
            try handler.writing { store in
                if let rateLimit { try store.charge(rateLimit) }
                try audit(.signInFailed, in: store, failure.reason)
            }
            throw failure.shownError
        }
    }

    func audit(_ event: AuditEntry.Event, in store: Store, _ detail: String = "") throws {
        try store.audit(event, account: account, device: signedRequest.device.id, from: peer.text, detail)
    }
}
