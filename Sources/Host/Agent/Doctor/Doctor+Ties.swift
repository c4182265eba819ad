import MortiseCore
import MortiseWire

extension Doctor {
    /// Checks that the factors that are meant to log the user in can do so.
    func examineTie(under stack: PAMStack) -> [Finding] {
        guard let account = context.account else { return [] }
        let status = try? vault.status()
        let enable = "`sudo mortise login enable \(account.name)`"
        if let demand = SecondFactor(of: account, in: agent) { return examine(demand, of: account, status) }
        if agent.tieRecords.has(.orphaned, account), status?.state != .unenrolled {
            return [
                Finding(
                    .note, "This vault was made by an earlier account with the same name and UID.",
                    hint:
                        "If it is yours, run \(enable). If not, have root run `mortise destroy --user \(account.slot)`."
                )
            ]
        }
        let ties = TieManager(agent: agent)
        let isTied = ties.isTied(account)
        if isTied, !ties.canLogIn(account) {
            return [
                Finding(
                    .note, "The account is locked, so no factor logs in.", hint: "Root undoes that with `passwd -u`.")
            ]
        }
        if let line = stack.secondFactorLine {
            return [
                Finding(
                    .note,
                    "\(line.location) demands a second factor of tied users only, so your password alone logs you in.",
                    hint: "To have one, enrol a factor and run \(enable).")
            ]
        }
        return examineUntiedKeys(in: status, isTied: isTied)
    }

    private func examine(_ demand: SecondFactor, of account: Account, _ status: VaultStatus?) -> [Finding] {
        guard !demand.passingFactors().isEmpty else {
            return [
                Finding(
                    .problem, "\(demand.line.location) demands a second factor of you, and none of yours can log in.",
                    hint:
                        "Stay logged in. Have root run `mortise login enable \(account.name)` once you have a factor, "
                        + "or `mortise login disable \(account.name)`.")
            ]
        }
        let untied = examineUntiedKeys(in: status, isTied: true)
        guard demand.line.options.contains("recovery"), status?.managed == nil,
            (try? vault.ties.isRecoveryKeyTied(to: account)) == false
        else { return untied }
        return untied + [
            Finding(
                .note, "Your recovery key is not tied, so it cannot stand in for a lost factor at a login.",
                hint: "Run `sudo mortise login enable \(account.name)`.")
        ]
    }

    private func examineUntiedKeys(in status: VaultStatus?, isTied: Bool) -> [Finding] {
        let keys = status?.factors.filter { $0.kind == "fido2" && $0.state == .ready } ?? []
        let labels = keys.filter { !isTied || !$0.vouchesForLogin }.map(\.label.quoted)
        guard !labels.isEmpty else { return [] }
        return [
            Finding(
                .note, "These unlock the vault, but log nobody in: \(labels.joined(separator: ", ")).",
                hint: "If they should, run `sudo mortise login enable \"$USER\"`.")
        ]
    }
}
