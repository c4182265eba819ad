// What the policy's spare and unattended ways ask of the factors themselves. Asking may run a plugin, so none of this is
// done in the header's turn.
extension FactorEditor {
    /// Throws unless each factor suits the ways that the header's policy has gained since `former`.
    ///
    /// The other ways were checked before, and a plugin that has since gone must block nothing. One that is not there yet is
    /// checked when it is enrolled or used.
    package func checkWays(of header: Header, addedSince former: Policy) throws {
        let policy = header.policy
        let spares = policy.recoverWith.filter { !former.recoverWith.contains($0) }
        for kind in spares.flatMap(\.kinds).distinct
        where registry.has(kind) || header.enrollments.contains(where: { $0.kind == kind && $0.isLive }) {
            try checkSpare(registry.require(kind), under: policy)
        }
        try header.checkNoLoneTap(among: spares)
        let unattended = policy.unattendedWays.filter { !former.unattendedWays.contains($0) }
        try checkUnattended(unattended.flatMap(\.kinds).distinct.compactMap { registry[$0] })
    }

    /// Whoever has a backup can try its spare ways at leisure, on any machine.
    func checkSpare(_ factor: any Factor, under policy: Policy) throws {
        guard policy.recoverWith.contains(where: { $0.holds(factor.kind) }),
            factor.strength != .strong || !factor.needsPerson
        else { return }
        let risk = factor.strength == .strong ? "needs no person" : "could be guessed"
        throw MortiseError(
            .refused,
            "The policy's \"recoverWith\" names \"\(factor.kind)\", which \(risk), so it cannot guard a backup.",
            remedy: .advice("List only ways of strong factors that need a person, such as \"fido2+fido2\"."))
    }

    func checkUnattended(_ factors: [any Factor]) throws {
        guard let factor = factors.first(where: \.needsPerson) else { return }
        throw MortiseError(
            .refused, "The policy has \"\(factor.kind)\" in an unattended way, but that factor needs a person.",
            remedy: .advice("Use one that does not, such as \"tang\". A plugin says so with the line `presence none`."))
    }
}

extension Header {
    /// Throws if a spare way is one security key, and nothing shows that this would be one that verifies its user.
    fileprivate func checkNoLoneTap(among ways: [Way]) throws {
        let lone = Way(["fido2"])
        guard ways.contains(lone), spares(for: lone).isEmpty,
            policy.factorOptions["fido2"]?["uv"] != "required"
        else { return }
        throw MortiseError(
            .refused,
            "The policy's \"recoverWith\" has \"fido2\" alone, and no enrolled key asks for a PIN or fingerprint. "
                + "With a bare tap, whoever found the key and a backup could read everything.",
            remedy: .advice("Enrol a key with uv=required first, or list \"fido2+fido2\"."))
    }
}
