import MortiseCore
import MortiseWire

extension Doctor {
    /// Whether a tied user could still log in where the login line is a second factor, today and without their key.
    func examineTie(under stack: PAMStack) -> [Finding] {
        guard let account, let line = stack.secondFactorLine else { return [] }
        let enable = "`sudo mortise login enable \(account.name)`"
        guard isTied else {
            return [
                Finding(
                    .note,
                    "\(line.place) demands a second factor of tied users only, so your password alone logs you in.",
                    hint: "To have one, enrol a factor and run \(enable).")
            ]
        }
        let vault = try? tenant.vault()
        let status = vault?.status()
        let hasFactor =
            status?.factors.contains { $0.vouchesForLogin && [.ready, .waiting].contains($0.state) } == true
        guard hasFactor || status?.managed?.vouchesForLogin == true && line.options.contains("sign_in") else {
            return [
                Finding(
                    .problem, "\(line.place) demands a second factor of you, and none of yours can log in.",
                    hint:
                        "Before you log out, enrol one and run \(enable), or run `sudo mortise login disable \(account.name)`."
                )
            ]
        }
        guard line.options.contains("recovery"), status?.managed == nil,
            (try? vault?.isRecoveryKeyTied(to: account)) == false
        else { return [] }
        return [
            Finding(
                .note, "Your recovery key is not tied, so it cannot stand in for a lost factor at a login.",
                hint: "Run \(enable).")
        ]
    }
}
