/// One step of `setup` or of `setup --undo`. It decides from a survey alone what there is to do.
struct SetupStep: Sendable {
    enum Verdict: Equatable {
        /// The step is not shown.
        case irrelevant
        case done(String)
        case unavailable(String)
        case offer(Offer)
    }

    struct Offer: Equatable {
        let explanation: String
        let commands: [ShellCommand]
        /// The answer that Enter alone gives.
        let isRecommended: Bool
        /// The survey as the commands should leave it, from which `--dry-run` plans the later steps.
        let expected: Survey
    }

    let title: String
    /// Whether the later steps are pointless without it.
    var isRequired = false
    let verdict: @Sendable (Survey) -> Verdict

    /// The text console on which a home is moved. Greeters take the seventh and eighth, and systemd's debug shell the ninth.
    static let homeConsole = 10

    static func homeUnit(of user: String) -> String { "mortise-home-\(user)" }

    /// A home is moved only while its user is logged out, and they may be the machine's only one. So the command
    /// waits outside their session, on a console of its own.
    static func afterLogout(of user: String, folder verb: String) -> ShellCommand {
        .root(
            "systemd-run", "--quiet", "--collect", "--unit=\(homeUnit(of: user))",
            "--property=TTYPath=/dev/tty\(homeConsole)", "--property=StandardInput=tty",
            "--property=StandardOutput=tty",
            ownProgram, "folder", verb, "--home", user, "--wait")
    }

    static let homeInstructions =
        "Log out, press Ctrl-Alt-F\(homeConsole), and give your vault's password there. Log in again once it says that it is done."
}

extension Survey {
    func offer(
        _ explanation: String, _ commands: [ShellCommand], recommended: Bool = true, effect: (inout Survey) -> Void
    ) -> SetupStep.Verdict {
        var expected = self
        effect(&expected)
        return .offer(
            .init(explanation: explanation, commands: commands, isRecommended: recommended, expected: expected))
    }
}
