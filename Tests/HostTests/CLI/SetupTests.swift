import MortiseBase
import Testing

@testable import MortiseCLI

@Suite struct SetupTests {
    /// The package is installed, and nothing else has been done.
    private var laptop: Survey {
        var survey = Survey(user: "alice", home: "/home/alice")
        survey.pluggedKeys = 1
        survey.homeEncryption = .needsFeature(device: "/dev/sda2")
        survey.systemAgent = .off
        survey.loginProfile = .off
        survey.loginTrial = "try-login"
        survey.keyring = .off
        survey.backupTimer = .off
        survey.newSSHKeys = ["/home/alice/.ssh/my key"]
        return survey
    }

    /// The commands that run if Enter answers every question, or with `always` if yes does.
    private func commands(of steps: [SetupStep], on survey: inout Survey, always: Bool = false) -> [String] {
        steps.flatMap { step -> [String] in
            guard case .offer(let offer) = step.verdict(survey), offer.isRecommended || always else { return [] }
            survey = offer.expected
            return offer.commands.map {
                ShellCommand(words: $0.words.map { $0 == ownProgram ? "mortise" : $0 }, needsRoot: $0.needsRoot).text
            }
        }
    }

    private var finished: Survey {
        var survey = laptop
        _ = commands(of: SetupStep.setup, on: &survey)
        return survey
    }

    @Test func enterAloneSetsUpANewLaptopAndTriesBothLoginsBeforeTheStackChanges() {
        var survey = laptop
        #expect(
            commands(of: SetupStep.setup, on: &survey) == [
                "sudo systemctl enable --now mortised", "mortise init", "mortise factor add fido2",
                "sudo try-login alice", "sudo mortise login enable alice", "sudo try-login alice",
                "sudo pam-auth-update --enable mortise", "mortise unlock", "mortise desktop enable",
                "mortise ssh add '/home/alice/.ssh/my key'", "mortise backup --into /home/alice/mortise-backups",
                "systemctl --user enable --now mortise-backup.timer",
            ])
        #expect(commands(of: SetupStep.setup, on: &survey) == [])
    }

    @Test func aLaterRunEnrolsASpareAndTiesIt() {
        var survey = finished
        survey.pluggedKeys = 2
        #expect(
            commands(of: SetupStep.setup, on: &survey) == [
                "mortise factor add fido2 --label 'Spare key'", "sudo mortise login enable alice",
            ])
    }

    @Test func everyFactorThatATieWouldCoverIsNamedFirst() throws {
        var survey = finished
        survey.loginFactors += ["pin", "fido2"].map { FactorStatus(id: "", kind: $0, label: "Planted \($0)") }
        guard case .offer(let offer)? = SetupStep.setup.first(where: { $0.title == "Login" })?.verdict(survey) else {
            throw MortiseError(.failed, "The tie is not offered.")
        }
        #expect(survey.loginFactors.allSatisfy { offer.explanation.contains($0.label) })
    }

    @Test func aVaultThatExistsSomewhereIsNeverMadeAnew() {
        func vaultCommand(_ change: (inout Survey) -> Void) -> String {
            var survey = laptop
            change(&survey)
            return commands(of: SetupStep.setup, on: &survey)[1]
        }
        #expect(vaultCommand { $0.vault = .locked } == "mortise adopt")
        #expect(vaultCommand { $0.vault = .backedUpInHome } == "mortise folder recover /home/alice")
        #expect(vaultCommand { $0.newestBackup = "/backup" } == "mortise restore /backup")
    }

    @Test func aNewRecoveryKeyCallsForANewBackup() {
        var survey = finished
        survey.hasBackup = false
        #expect(commands(of: SetupStep.setup, on: &survey) == ["mortise backup --into /home/alice/mortise-backups"])
    }

    @Test func undoingDestroysNothing() {
        var survey = finished
        #expect(
            commands(of: SetupStep.undo, on: &survey, always: true) == [
                "systemctl --user disable --now mortise-backup.timer", "mortise desktop disable",
                "sudo mortise login disable alice", "sudo pam-auth-update --disable mortise",
            ])
        #expect(commands(of: SetupStep.undo, on: &survey, always: true) == [])
    }

    @Test(arguments: [Survey.HomeEncryption.byMortise, .byAnother, .awaitingDecryption])
    func theLinesThatOpenAnEncryptedHomeAreNeverTakenOut(_ encryption: Survey.HomeEncryption) {
        var survey = finished
        survey.homeEncryption = encryption
        #expect(!commands(of: SetupStep.undo, on: &survey, always: true).contains { $0.contains("pam-auth-update") })
    }

    @Test func aHomeIsEncryptedOnlyWhenAskedAndOnlyIfALoginWouldOpenIt() {
        var survey = finished
        let asked = commands(of: SetupStep.setup, on: &survey, always: true)
        #expect(asked.suffix(2).first == "sudo tune2fs -O encrypt /dev/sda2")
        #expect(asked.last?.hasSuffix(" mortise folder create --home alice --wait") == true)

        survey = laptop
        survey.loginProfile = .missing
        survey.hasOtherLoginLines = true
        #expect(!commands(of: SetupStep.setup, on: &survey, always: true).contains { $0.contains("--home") })
    }

    @Test func rule29_aSecondFactorIsTurnedOnOnlyWhenAskedAndNeverOff() {
        var survey = laptop
        survey.loginProfile = .missing
        survey.hasOtherLoginLines = true
        func loginCommands(of steps: [SetupStep], always: Bool) -> [String] {
            commands(of: steps, on: &survey, always: always).filter { $0.contains("login") || $0.contains("pam") }
        }
        #expect(loginCommands(of: SetupStep.setup, always: false) == [])
        #expect(loginCommands(of: SetupStep.setup, always: true) == ["sudo mortise login enable alice"])
        #expect(loginCommands(of: SetupStep.undo, always: true) == [])
    }

    @Test func aPasswordThatIsNotTheLoginsIsChangedFirst() {
        var survey = finished
        survey.passwordsDiffer = true
        #expect(commands(of: SetupStep.setup.suffix(1), on: &survey, always: true) == [])
        #expect(commands(of: SetupStep.setup, on: &survey) == ["mortise passwd"])
    }
}
