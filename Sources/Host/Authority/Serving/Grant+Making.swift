import MortiseCore

extension Grant {
    /// Makes a grant with only the fields that the device's protocol level knows. `head` is for the answer to a data request.
    init(
        to device: Device, answering signedRequest: SignedRequest, under issued: IssuedPolicy, keys: Keys, head: Int64?,
        hasLostChanges: Bool
    ) throws {
        self.init(
            account: device.account.text, time: Machine.wallTime, signedInAt: device.signedInAt,
            window: .seconds(issued.policy.managed?.maxOfflineSeconds ?? 0), policyVersion: device.policyVersion,
            policy: signedRequest.level > 1 ? issued.file : issued.firstLevelFile,
            // Any other number than the device has makes it sync.
            revision: head ?? device.head + (device.isBehindGroups ? 1 : 0))
        if signedRequest.level > 1 {
            let password = try device.password.map { versions in
                GrantDetails.Password(
                    version: versions.current, enrolledVersion: versions.atEnrollment,
                    escrowSeed: keys.escrowSeed(of: device, passwordVersion: versions.current),
                    dataKey: try keys.dataKey(of: device))
            }
            details = GrantDetails(
                hasLostChanges: hasLostChanges, password: password,
                hasNewerKey: signedRequest.authority != keys.newest.key)
        } else if device.hasFormerPassword(atLevel: 1) {
            // Level 1 has one way to make a vault stale and ask for a sign-in: a policy under which that is overdue.
            policy = issued.firstLevelFileDemandingSignIn
            signedInAt = min(signedInAt, time - .seconds(1))
        }
    }
}
