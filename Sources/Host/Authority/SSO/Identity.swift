import MortiseCore

/// The person whom an identity provider has authenticated, as its claims describe them.
struct Identity {
    let issuer: String
    let subject: String
    let settings: Provider.Settings
    /// The ID token's claims.
    let token: JSON
    /// The claims from the userinfo endpoint, if it was asked. They count only where the token is silent.
    var userInfo = JSON.null

    /// Whether the provider says that this account is the person's.
    func names(_ account: Name) -> Bool {
        (settings.claim.map { [$0] } ?? ["sub", "email"]).contains { claim in
            guard let name = name(in: claim), claim != "email" || isAddressVerified else { return false }
            return claim == "sub" ? name == account : name.foldedAddress == account.foldedAddress
        }
    }

    /// A name that the person may have chosen. It serves only for an account that is already pinned to them.
    private var preferredName: Name? { settings.claim == nil ? name(in: "preferred_username") : nil }

    var unverifiedAddress: Name? { isAddressVerified ? nil : name(in: "email") }

    /// Nil unless groups come from the provider. Some providers leave the claim out for a person who is in none.
    var groups: [String]? { settings.groupsClaim.map { self[$0]?.asList.compactMap(\.asText) ?? [] } }

    /// Entra ID puts a reference in the claim's place when there are over 200 groups.
    var hasTooManyGroups: Bool {
        settings.groupsClaim.map { self[$0] == nil && (token["_claim_names"]?[$0] ?? token["hasgroups"]) != nil }
            == true
    }

    /// Whether the token leaves open something that the sign-in to `account` depends on.
    func needsUserInfo(for account: Name) -> Bool {
        let claim = settings.claim ?? "email"
        let isSettled = token[claim] != nil && (claim != "email" || Self.verification(in: token) != nil)
        return lacksGroups || !isSettled && (settings.claim != nil || !names(account))
    }

    var lacksGroups: Bool { settings.groupsClaim.map { self[$0] == nil } == true }

    /// Whether the person could be the account's owner, by a name that counts or by one that needs a pin.
    func claims(_ account: Name) -> Bool { names(account) || preferredName?.foldedAddress == account.foldedAddress }

    private subscript(claim: String) -> JSON? {
        claim == "email" ? addressSource[claim] : token[claim] ?? userInfo[claim]
    }

    private func name(in claim: String) -> Name? { self[claim]?.asText.flatMap { try? Name($0, as: "name") } }

    /// An address and the word that it is verified must come from one source, or that word could be of another address.
    private var addressSource: JSON {
        let isComplete = token["email"] != nil && Self.verification(in: token) != nil
        return isComplete || userInfo["email"] == nil ? token : userInfo
    }

    /// Some providers do not say. Their addresses count only if the administrator has chosen that claim.
    private var isAddressVerified: Bool { Self.verification(in: addressSource) ?? (settings.claim != nil) }

    /// `xms_edov` is Entra ID's word that the owner of the address's domain is verified.
    private static func verification(in claims: JSON) -> Bool? {
        (claims["email_verified"] ?? claims["xms_edov"]).map { ["true", "\"true\""].contains($0.text) }
    }
}
