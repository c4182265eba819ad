/// What a factor is told when it enrols.
public struct EnrollmentRequest {
    /// The way to the person.
    public let conversation: any Conversation

    /// The options that were asked for, with those that the policy fixes.
    public let options: [String: String]

    /// The states of this kind's other enrolments in the vault, so that one device is not enrolled twice.
    public let existingStates: [[UInt8]]

    /// The fewest characters that the policy allows in a secret of this kind.
    public let minimumLength: Int

    /// The vault's ID, in hexadecimal. It lasts through rotation and recovery, and is no secret.
    public let vaultID: String

    /// The names of the options that the policy fixes, so that the factor does not advise changing them.
    public var fixedOptions: [String] = []

    /// Whether the request has come through PAM.
    public var isLogin = false

    /// Makes a request. The vault does this; so may a factor's tests.
    public init(
        conversation: any Conversation, options: [String: String] = [:], existingStates: [[UInt8]] = [],
        minimumLength: Int = 1, vaultID: String = ""
    ) {
        self.conversation = conversation
        self.options = options
        self.existingStates = existingStates
        self.minimumLength = minimumLength
        self.vaultID = vaultID
    }

    /// Throws if there is an option that is not among `known`, so that a misspelt one never passes unnoticed.
    public func refuseOptions(except known: [String] = []) throws(FactorError) {
        guard let unknown = options.keys.sorted().first(where: { !known.contains($0) }) else { return }
        throw FactorError(
            .badInput, "This factor has no option \"\(unknown)\".",
            advice: known.isEmpty ? "It takes no options." : "Its options are: \(known.joined(separator: ", ")).")
    }

    /// Has the person choose a secret, which `check` refuses by throwing.
    ///
    /// A person repeats it and gets three goes; a script is asked once. `name` completes the prompt "New …".
    public func askForNewSecret(named name: String, check: (Secret) throws(FactorError) -> Void) throws -> Secret {
        let prompt = Prompt("New \(name)")
        // Only the answer that counts is kept for the test-unlock to replay.
        let recorder = conversation as? ReplayingConversation
        let asker = recorder?.host ?? conversation
        var goes = asker.isInteractive ? 3 : 1
        while true {
            let secret = try asker.ask(prompt)
            do {
                try check(secret)
                if asker.isInteractive, try !asker.ask(Prompt("Repeat the new \(name)")).matches(secret) {
                    throw FactorError(.badInput, "The two entries differ.", advice: "Type the same \(name) twice.")
                }
                recorder?.keep(secret, answering: prompt)
                return secret
            } catch let error as FactorError {
                goes -= 1
                guard goes > 0 else { throw error }
                asker.say(error.message)
            }
        }
    }
}
