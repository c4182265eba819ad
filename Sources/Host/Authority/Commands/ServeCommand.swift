import Glibc
import MortiseCore
import MortiseHTTP
import MortiseTerminal
import MortiseWire

extension Option {
    fileprivate static let listen = Option("--listen", "HOST:PORT", "Where to listen; port 0 takes a free one")
    fileprivate static let certificate = Option("--tls-cert", "FILE", "The certificate chain, as PEM")
    fileprivate static let tlsKey = Option("--tls-key", "FILE", "Its private key, as PEM")
    fileprivate static let issuer = Option("--oidc-issuer", "URL", "The OpenID Connect provider, for single sign-on")
    fileprivate static let client = Option("--oidc-client", "ID", "The authority's client ID there")
    fileprivate static let clientSecret = Option("--oidc-secret-file", "FILE", "The client's secret, if it has one")
    fileprivate static let claim = Option(
        "--oidc-claim", "NAME", "The one claim that names accounts; otherwise sub or a verified email")
    fileprivate static let groups = Option(
        "--oidc-groups", "CLAIM", "Take each person's groups from this claim, at sign-in")
    fileprivate static let metrics = Option("--metrics-listen", "HOST:PORT", "Serve GET /metrics there, in plain HTTP")
    fileprivate static let quota = Option(
        "--account-quota", "MIB", "How large devices may make an account; otherwise 65536")
    fileprivate static let scope = Option(
        "--oidc-scope", "SCOPES", "What to ask for; otherwise \"openid profile email\"")
    fileprivate static let proxy = Option(
        "--trusted-proxy", "ADDRESS,…", "Believe X-Forwarded-For from these IP addresses")
}

extension Command {
    static let serve = Command(
        synopsis: "serve", summary: "Answer devices, until SIGTERM or SIGINT",
        options: [
            .listen, .certificate, .tlsKey, .issuer, .client, .clientSecret, .claim, .groups, .scope, .proxy, .metrics,
            .quota,
        ],
        details: "Without a certificate it listens only on loopback. SIGHUP reads the certificate and its key again."
    ) { line in
        // Blocked before any thread starts, so that only this thread receives these signals.
        var signals = signalSet(of: [SIGTERM, SIGINT, SIGHUP])
        pthread_sigmask(SIG_BLOCK, &signals, nil)
        signal(SIGPIPE, SIG_IGN)

        let metricsListener = try line[.metrics].map {
            try Listener(on: $0, namedBy: Option.metrics.name, isEncrypted: false, isPublic: true)
        }
        let (server, listener) = try line.startServer()
        let metricsServer = WebServer(metricsOf: server.handler)
        if let metricsListener {
            try metricsServer.start(on: metricsListener, isEncrypted: false)
            note("Metrics are at \(metricsListener.url)/metrics")
        }
        note("Listening on \(listener.url)")
        _ = try startThread {
            while true {
                server.handler.sweep()
                Machine.pause(milliseconds: 3_600_000)
            }
        }
        while true {
            var second = timespec(tv_sec: 1, tv_nsec: 0)
            switch sigtimedwait(&signals, nil, &second) {
            case SIGHUP: line.renewCertificate()
            case SIGTERM, SIGINT: stop(server, [listener, metricsListener])
            default: for server in [server, metricsServer] { server.traffic.cutOverdue() }
            }
        }
    }

    private static func stop(_ server: WebServer, _ listeners: [Listener?]) -> Never {
        server.drain()
        // A hung database must not keep the server from exiting. Every acknowledged write is already stored.
        _ = try? startThread {
            Machine.pause(milliseconds: 5000)
            _exit(0)
        }
        server.handler.close()
        extendLifetime(listeners)
        _exit(0)
    }
}

extension Invocation {
    fileprivate func startServer() throws -> (WebServer, Listener) {
        let needs: [(Option, Option)] = [
            (.data, .listen), (.certificate, .tlsKey), (.tlsKey, .certificate), (.issuer, .client), (.client, .issuer),
            (.clientSecret, .issuer), (.claim, .issuer), (.scope, .issuer), (.groups, .issuer),
        ]
        if let (_, missing) = needs.first(where: { has($0) && !has($1) }) {
            throw MortiseError(.badInput, "\(missing.name) is missing.", advice: "Run `mortise-authority help serve`.")
        }
        let provider = try provider()
        let proxies = try proxies()
        let folder = try folder
        let quota = Quota(bytes: try quotaBytes(), folder: folder)
        let store = try folder.open()
        try loadCertificate()
        let listener = try Listener(
            on: self[.listen] ?? "", namedBy: Option.listen.name, isEncrypted: has(.certificate))
        try store.record(hasProvider: provider != nil)
        let server = WebServer(
            handler: try RequestHandler(in: folder, keys: store.keys, provider: provider, quota: quota),
            proxies: proxies)
        try server.start(on: listener, isEncrypted: has(.certificate))
        try warn(of: store, in: folder)
        return (server, listener)
    }

    /// Problems that can be fixed while the server runs are warnings, and do not keep it from starting.
    private func warn(of store: Store, in folder: DataFolder) throws {
        if let mode = try Files.status(of: folder.secretPath)?.st_mode, mode & 0o077 != 0 {
            note("Warning: other users may read \(folder.secretPath). Run `chmod 600` on it.")
        }
        let policy = try store.policy().policy
        let method = try store.signInMethod(under: policy)
        if (method == .sso) != has(.issuer) {
            let effect = has(.issuer) ? "so --oidc-issuer is not used" : "so nobody can sign in without --oidc-issuer"
            note("Warning: the policy's \"signIn\" is \"\(method.rawValue)\", \(effect).")
        }
        do { try policy.check(for: method) } catch { note("Warning: no device can be provisioned. \(error)") }
    }

    private func provider() throws -> Provider? {
        guard let issuer = self[.issuer], let client = self[.client] else { return nil }
        return Provider(
            Provider.Settings(
                issuer: try WebAddress(issuer, as: "issuer"), client: client,
                secret: try self[.clientSecret].map(InputFile.firstLine), scope: self[.scope], claim: self[.claim],
                groupsClaim: self[.groups]))
    }

    private func quotaBytes() throws -> Int64 {
        guard let mebibytes = Int(self[.quota] ?? "\(Limits.vaultMiB)"), 1...Limits.vaultMiB ~= mebibytes else {
            throw MortiseError(
                .badInput, "--account-quota takes a whole number of MiB, from 1 to \(Limits.vaultMiB).",
                advice: "Give one like 1024.")
        }
        return Int64(mebibytes) << 20
    }

    private func proxies() throws -> Set<Peer> {
        let peers = try (self[.proxy] ?? "").split(separator: ",").map(String.init).map { text in
            guard let peer = Peer(text) else {
                throw MortiseError(
                    .badInput, "\(text.quoted) is no IP address.", advice: "Give one like 127.0.0.1 or ::1.")
            }
            return peer
        }
        return Set(peers)
    }

    private func loadCertificate() throws {
        if let chain = self[.certificate], let key = self[.tlsKey] { try Certificate.load(chain: chain, key: key) }
    }

    fileprivate func renewCertificate() {
        guard has(.certificate) else { return }
        do {
            try loadCertificate()
            note("Read the certificate again.")
        } catch { note("\(error) The old certificate stays in use.") }
    }
}
