import MortiseBase
import MortiseWire

extension Command {
    static let factors = [
        factorAdd, factorRemove, factorRename, factorList, factorKinds, passwd, rotate, policyShow, policySet,
    ]

    static let factorAdd = Command(
        synopsis: "factor add KIND", summary: "Enrol a PIN, a security key or a plugin, or replace the recovery key",
        options: [.label, .option] + Option.proof + [.newSecretFile, .recoveryFile],
        details: """
            It needs a proof: the password or the recovery key, given now. Adding a PIN again changes it. Adding
            `recovery` prints a new recovery key, or writes it to --recovery-file. A security key takes `--option uv=off`
            for a bare tap, or `uv=required` for its PIN or fingerprint too. Enrol a second key as a spare.
            """,
        examples: [
            "mortise factor add fido2 --label \"Blue key\"", "mortise factor add pin", "mortise factor add recovery",
        ]
    ) { line in
        if line[0] == "recovery" {
            let keyOutput = RecoveryKeyOutput(line)
            guard !keyOutput.isDiscarded else { throw MortiseError.recoveryKeyDiscarded }
            try keyOutput.checkFile()
        } else if line.has(.recoveryFile) {
            throw Help.misuse(of: "factor add", "Only `factor add recovery` takes --recovery-file.")
        }
        let request = Request(.addFactor, [.name: line[0], .label: line[.label]])
        let factor: FactorStatus
        do { factor = try FactorStatus(encoded: Client(line).call(request)) } catch {
            if line[0] == "recovery" { RecoveryKeyOutput(line).noteIfEmptied() }
            throw error
        }
        console.add(["factor": StatusView.json(factor)])
        console.note("Enrolled \(factor.label.quoted) as \(factor.id).")
        if console.hasHandedOver {
            console.note("No earlier recovery key opens the vault now, but any backup made with one still needs it.")
        }
    }

    static let factorRemove = Command(
        synopsis: "factor remove ID|LABEL|KIND", summary: "Remove a factor, and replace the vault's key",
        options: Option.proof,
        details: "It needs a proof. The other factors keep working, and need not be at hand.",
        examples: ["mortise factor remove pin", "mortise factor remove \"Blue key\" --with recovery"]
    ) { line in
        let factor = try FactorStatus(encoded: Client(line).call(Request(.removeFactor, [.name: line[0]])))
        console.note("Removed \(factor.label.quoted) (\(factor.id)). It opens nothing that is written from now on.")
    }

    static let factorRename = Command(
        synopsis: "factor rename ID|LABEL LABEL", summary: "Give a factor another label",
        surplusAdvice: "Put quotes around a label with spaces.",
        examples: ["mortise factor rename \"Blue key\" \"Spare key\""]
    ) { line in
        let request = Request(.renameFactor, [.name: line[0], .label: line[1]])
        let factor = try FactorStatus(encoded: Client(line).callUnlocked(request))
        console.add(["factor": StatusView.json(factor)])
        console.note("\(factor.id) is now \(factor.label.quoted).")
    }

    static let factorList = Command(
        synopsis: "factor list", summary: "List the enrolled factors", examples: ["mortise factor list"]
    ) { line in
        let factors = try [FactorStatus](encoded: Client(line).call(Request(.factors)))
        try console.show(StatusView.table(factors), json: ["factors": .array(factors.map(StatusView.json))])
    }

    static let factorKinds = Command(
        synopsis: "factor kinds", summary: "List the kinds of factor that are installed",
        examples: ["mortise factor kinds"]
    ) { line in
        let kinds = try [InstalledKind](encoded: Client(line).call(Request(.kinds)))
        let items = kinds.map { kind in
            JSON([
                "kind": .string(kind.kind), "title": JSON(kind.title), "strength": JSON(kind.strength),
                "path": JSON(kind.path), "problem": JSON(kind.problem?.message),
            ])
        }
        let rows = kinds.map { kind in
            let title = [kind.title, kind.path.map { "(\($0))" }].compactMap { $0 }.joined(separator: " ")
            return [kind.kind, kind.strength ?? "broken", kind.problem?.message ?? title]
        }
        try console.show(Table.text(rows), json: ["kinds": .array(items)])
    }

    static let passwd = Command(
        synopsis: "passwd", summary: "Change the password, or the passcode", options: Option.proof + [.newSecretFile],
        details: "It needs a proof, and replaces the vault's key. The other factors keep working.",
        examples: ["mortise passwd", "mortise passwd --secret-file old.txt --new-secret-file new.txt"]
    ) { line in
        try Client(line).call(Request(.changeBaseline))
        console.note("Changed. The old secret no longer opens the vault.")
    }

    static let rotate = Command(
        synopsis: "rotate", summary: "Replace the vault's key", options: Option.proof,
        details: "It needs a proof. Every factor keeps working, and need not be at hand.", examples: ["mortise rotate"]
    ) { line in
        try Client(line).call(Request(.rotate))
        console.note("The vault's key is replaced.")
    }

    static let policyShow = Command(
        synopsis: "policy show", summary: "Print the policy, as a file that `policy set` reads",
        examples: ["mortise policy show > policy.json"]
    ) { line in
        // The policy is a JSON document already, with or without --json.
        try Client(line).call(Request(.showPolicy)) { try console.showDocument($0) }
    }

    static let policySet = Command(
        synopsis: "policy set FILE", summary: "Change the policy, and say what then opens the vault",
        options: Option.proof,
        details: """
            It needs a proof. FILE is JSON, and - is standard input. A key that is left out keeps its value, and null
            gives it its default:

              "signIn": "password"          or "sso", for a passcode; fixed when the vault is made
              "unlockWith": ["*"]           the ways, like "fido2+password"; "*" is any kind alone
              "recoverWith": []             ways that open a backup without the recovery key, like "fido2+fido2"
              "factorOptions": {}           like {"fido2": {"uv": "required"}}
              "idleLock": "never"           or like "90s", "15m", "12h"
              "pinTries": 10                1 to 10
              "allowSoftwarePIN": false     true allows a PIN without a hardware device key
              "requireHardwareKey": false
              "minPasswordLength": 8
              "minPasscodeLength": 10
              "kdf": "calibrated"           or like {"memoryMiB": 64, "passes": 3}
              "keepVersions": 20            former versions of a record, 0 to 1000; a document keeps up to 3
              "keepDeleted": "90d"          how long what was removed can be brought back

            An entry of "unlockWith" may also be one of these. "*" then leaves out the kinds that it names.

              "fido2+fido2"                                      two different keys
              {"any": 2, "of": ["password", "fido2", "tang"]}    any 2 to 4, of up to 8
              {"way": "pin", "within": "3d"}                     only that long after the password was used
              {"way": "tang", "unattended": true}                by itself, until you lock the vault
            """,
        examples: [
            "mortise policy show > policy.json; $EDITOR policy.json; mortise policy set policy.json",
            #"echo '{"idleLock": "15m"}' | mortise policy set -"#,
        ]
    ) { line in
        let status = try VaultStatus(encoded: Client(line).call(Request(.setPolicy).with(policyAt: line[0])))
        console.note("The policy is set. The vault opens with: \(status.ways.joined(separator: ", ")).")
        for factor in status.factors where factor.state == .forbidden {
            console.note("\(factor.label.quoted) is forbidden. \(factor.reason ?? "")")
        }
    }
}
