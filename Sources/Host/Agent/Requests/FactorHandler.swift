import MortiseCore
import MortiseWire

/// Serves the requests that change a vault's factors or its policy.
struct FactorHandler: Handler {
    let context: RequestContext

    func add() throws -> FactorStatus {
        let vault = try vault
        let kind = try Kind(request.required(.name))
        try confirmLoss { (try? vault.ties.enrollmentReplaced(byNew: kind)) == $0.id }
        return try vault.editor.addFactor(
            kind, label: request.text(.label), options: request.options(), proof: proof, asking: new
        ) { lease in
            if kind == Policy().recovery { resealFolders(with: UnlockedVault(contents: vault.contents, lease: lease)) }
        }
    }

    func remove() throws -> FactorStatus {
        let name = try request.required(.name)
        try confirmLoss { [$0.id, $0.label, $0.kind.description].contains(name) }
        let removed = try vault.removeFactor(name, proof: proof)
        if let count = try? vault.contents.keyCount(), count > 0 {
            connection.notify(
                "Named keys never change, and the vault has \(count). Whoever has that factor and an old copy of the vault "
                    + "can still open what they encrypt. To re-key a folder, run `mortise folder decrypt` and then "
                    + "`mortise folder create --move`; for a disk, `mortise disk remove` and `mortise disk enroll`; for an "
                    + "app, have it encrypt its data under a new key.")
        }
        return removed
    }

    private func resealFolders(with vault: UnlockedVault) {
        let folders = userState.folders.follow(vault).filter { $0.record.stage == .inUse && !$0.record.seal.isEmpty }
        for folder in folders where !folder.isThere || !folder.isSealed {
            connection.notify(
                "The folder \(folder.record.location.path.quoted) \(folder.isThere ? "cannot be written" : "is away"), so it still has the "
                    + "old recovery key. Keep that one until `mortise folder unlock` has opened the folder, which seals it anew."
            )
        }
    }

    func changeBaseline() throws {
        try confirmLoss { $0.kind == "passcode" }
        try vault.changeBaseline(proof: proof, asking: new)
    }

    func setPolicy() throws {
        guard let change = try request.policyChange() else {
            throw MortiseError(.badInput, "The request has no policy.")
        }
        let changes = try vault.contents.changePolicy(change, proof: proof)
        for line in changes.isEmpty ? ["No policy key has changed."] : changes { connection.notify(line) }
        for line in WayExplanation(of: try vault.headers.header()).lines { connection.notify(line) }
    }

    /// Asks first if losing these factors would leave the user unable to log in.
    func confirmLoss(of lost: (FactorStatus) -> Bool) throws {
        guard let demand = SecondFactor(of: context.account, in: agent), !demand.passingFactors().isEmpty else {
            return
        }
        if demand.passingFactors(without: lost).isEmpty { try existing.confirm("After this, \(SecondFactor.lockOut)") }
    }

    /// Clears `vouchesForLogin` where root has no record of the tie, or the account is locked.
    func withEffectiveTies(_ factors: [FactorStatus]) -> [FactorStatus] {
        guard let account = context.account, factors.contains(where: \.vouchesForLogin),
            !TieManager(agent: agent).canLogIn(account)
        else { return factors }
        return factors.map { factor in
            var factor = factor
            factor.vouchesForLogin = false
            return factor
        }
    }
}

extension Request {
    func policyChange() throws -> PolicyChange? {
        try bytes(.policy)?.withExposedBytes { try PolicyChange(file: Array($0)) }
    }

    func options() throws -> [String: String] {
        try texts(.option).reduce(into: [:]) { options, option in
            let parts = option.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false)
            guard parts.count == 2, !parts[0].isEmpty,
                options.updateValue(String(parts[1]), forKey: String(parts[0])) == nil
            else {
                throw MortiseError(
                    .badInput, "The option \(option.quoted) is repeated, or is not KEY=VALUE.",
                    advice: "Give each once, like `--option uv=off`.")
            }
        }
    }
}
