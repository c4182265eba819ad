import MortiseCore
import MortiseHTTP
import MortiseWire

/// The authority that the administrator has named for every new vault on this machine.
struct NamedAuthority: Sendable {
    let url: String
    let key: AuthorityKey

    /// Nil if the settings name none.
    init?(among members: [(String, SettingsValue)], of file: String) throws {
        let url = try members.first { $0.0 == "authority" }?.1.parse("an https:// address") {
            (try? WebAddress(ofAuthority: $0))?.text
        }
        let key = try members.first { $0.0 == "authorityKey" }?.1
            .parse("the key that `mortise-authority init` printed", AuthorityKey.init)
        guard url != nil || key != nil else { return nil }
        guard let url, let key else {
            throw MortiseError(
                .badInput, "\(file) has only one of \"authority\" and \"authorityKey\".",
                advice: "Ask this machine's administrator to give both.")
        }
        self.url = url
        self.key = key
    }
}

extension Settings {
    /// The vault may have followed its authority to a key that the settings do not have yet.
    func isNamed(_ address: AuthorityAddress) throws -> Bool {
        try namedAuthority.get().map { address.hasHad($0.key) } == true
    }
}

extension AuthorityHandler {
    /// The account to provision with, from the request, else the administrator, else `former`. Nil for a personal vault.
    func address(former: AuthorityAddress? = nil) throws -> AuthorityAddress? {
        let named = try settings.namedAuthority.get()
        let givenKey = try givenKey()
        let givenURL = try request.text(.authority)
        let account = try request.text(.account)
        if let named, givenKey ?? named.key != named.key || givenURL.map({ !$0.isSameAddress(as: named.url) }) == true {
            throw MortiseError(
                .refused, "This machine's administrator has named another authority, \(named.url).",
                advice: "Leave out --authority and --authority-key.")
        }
        let url = givenURL ?? named?.url ?? former?.url
        let key = givenKey ?? named?.key ?? former?.key
        guard url != nil || key != nil || account != nil else { return nil }
        guard let url, let key else {
            throw MortiseError(
                .badInput, "A managed vault needs the authority's address and its key.",
                advice: "Give --authority URL and --authority-key KEY, which its administrator has.")
        }
        var address = AuthorityAddress(
            url: try WebAddress(ofAuthority: url).text, key: key,
            account: try Name(
                account ?? former?.account.text ?? Account(uid: connection.uid).name, as: "account's name"))
        if let former, former.hasHad(key) {
            address.key = former.key
            address.handovers = former.handovers
        }
        return address
    }

    func givenKey() throws -> AuthorityKey? {
        try request.text(.authorityKey).map { text in
            guard let key = AuthorityKey(text) else {
                throw MortiseError(
                    .badInput, "The authority's key is not 64 hexadecimal digits.",
                    advice: "Give the one that `mortise-authority key` prints.")
            }
            return key
        }
    }
}

extension String {
    fileprivate func isSameAddress(as other: String) -> Bool { split(separator: "/") == other.split(separator: "/") }
}
