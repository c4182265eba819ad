import CMortiseMicroHTTPD
import MortiseCore

/// The server's certificate chain and key, which can be renewed while it runs.
enum Certificate {
    /// Unchecked because GnuTLS only reads them. They are never freed, since a handshake may still be using them.
    private struct LoadedChain: @unchecked Sendable {
        let chain = UnsafeMutablePointer<gnutls_pcert_st>.allocate(capacity: Limits.Server.certificatesPerChain)
        var length = UInt32(Limits.Server.certificatesPerChain)
        var key: gnutls_privkey_t?
    }

    static let priorities = "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-RSA:-SHA1:%SERVER_PRECEDENCE"

    /// Static, because GnuTLS gives its callback no context.
    private static let current = Guarded<LoadedChain?>(nil)

    static var callback:
        @convention(c) (
            gnutls_session_t?, UnsafePointer<gnutls_datum_t>?, Int32, UnsafePointer<gnutls_pk_algorithm_t>?, Int32,
            UnsafeMutablePointer<UnsafeMutablePointer<gnutls_pcert_st>?>?, UnsafeMutablePointer<UInt32>?,
            UnsafeMutablePointer<gnutls_privkey_t?>?
        ) -> Int32
    {
        { _, _, _, _, _, chain, length, key in
            guard let loaded = Certificate.current.withLock({ $0 }) else { return -1 }
            chain?.pointee = loaded.chain
            length?.pointee = loaded.length
            key?.pointee = loaded.key
            return 0
        }
    }

    /// Loads a certificate chain and its key. If this throws, the previous pair stays in use.
    static func load(chain chainPath: String, key keyPath: String) throws {
        func check(_ status: Int32) throws {
            guard status < 0 else { return }
            throw MortiseError(
                .badInput, "\(chainPath) and \(keyPath) cannot serve TLS: \(String(cString: gnutls_strerror(status)))",
                advice: "Give the chain, with the server's certificate first, and its unencrypted key, both as PEM.")
        }
        var loaded = LoadedChain()
        try withContents(of: chainPath) { chain in
            try withContents(of: keyPath) { key in
                // Only this way of loading them checks that they belong together.
                var trial: gnutls_certificate_credentials_t?
                try check(gnutls_certificate_allocate_credentials(&trial))
                defer { gnutls_certificate_free_credentials(trial) }
                try check(gnutls_certificate_set_x509_key_mem(trial, chain, key, GNUTLS_X509_FMT_PEM))
                try check(
                    gnutls_pcert_list_import_x509_raw(loaded.chain, &loaded.length, chain, GNUTLS_X509_FMT_PEM, 0))
                try check(gnutls_privkey_init(&loaded.key))
                try check(gnutls_privkey_import_x509_raw(loaded.key, key, GNUTLS_X509_FMT_PEM, nil, 0))
            }
        }
        current.withLock { [loaded] in $0 = loaded }
    }

    private static func withContents(of path: String, _ body: (UnsafePointer<gnutls_datum_t>) throws -> Void) throws {
        let file = try InputFile.contents(of: path, atMost: Limits.Server.certificateBytes)
        try file.savedText.withExposedBytes { bytes in
            let datum = gnutls_datum_t(data: UnsafeMutablePointer(mutating: bytes.start), size: UInt32(bytes.count))
            try withUnsafePointer(to: datum, body)
        }
    }
}
