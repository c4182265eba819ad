import Glibc
import MortiseSystem
import MortiseWire

extension Command {
    static let desktop = [desktopEnable, desktopDisable, desktopHistory, desktopUndo]

    static let desktopEnable = Command(
        synopsis: "desktop enable", summary: "Make the vault your desktop's keyring",
        details: """
            It copies all that your present Secret Service holds, reads it back, and then has Mortise serve apps from now on.
            That also brings prompts on the screen, and loads your SSH keys. The old keyring's files stay. If it is
            interrupted, run it again.
            """,
        examples: ["mortise desktop enable"]
    ) { try DesktopProgram.switchService("--enable", for: $0) }

    static let desktopDisable = Command(
        synopsis: "desktop disable", summary: "Copy apps' secrets back, and restore your former keyring",
        examples: ["mortise desktop disable"]
    ) { try DesktopProgram.switchService("--disable", for: $0) }

    static let desktopHistory = Command(
        synopsis: "desktop history", summary: "List the secrets that apps have replaced or removed, newest first",
        examples: ["mortise desktop history"]
    ) { line in
        let versions = try [FormerAppItem](encoded: Client(line).collect(Request(.appHistory)))
        let rows = versions.map {
            [
                String($0.version), Duration.microseconds($0.version).timestamp, $0.isRemoved ? "removed" : "replaced",
                $0.label,
            ]
        }
        let items = rows.map {
            JSON(["version": .string($0[0]), "time": .string($0[1]), "change": .string($0[2]), "label": .string($0[3])])
        }
        try console.show(Table.text(rows), json: ["versions": .array(items)])
    }

    static let desktopUndo = Command(
        synopsis: "desktop undo VERSION", summary: "Bring back a former version of an app's secret",
        details: "VERSION is the number that `desktop history` shows. The present version is kept in turn.",
        examples: ["mortise desktop undo 1936690200000000"]
    ) { line in
        guard let version = Int64(line[0]), version > 0 else {
            throw Help.misuse(of: "desktop undo", "VERSION is a number that `mortise desktop history` shows.")
        }
        try Client(line).callUnlocked(Request(.undoApp, [.item: String(version)]))
        console.confirm("Brought it back. Restart the app that uses it.")
    }
}

/// Has `mortise-desktop` do what takes the session bus.
enum DesktopProgram {
    static func switchService(_ mode: String, for line: Invocation) throws {
        try Client(line).callUnlocked(Request(.appHistory))
        Interruption.restoreTerminal()
        for finding in try run(mode) {
            console.note([finding.message, finding.hint].compactMap(\.self).joined(separator: " "))
        }
    }

    /// None if the program is not installed.
    static func findings() -> [Finding] { (try? run("--check")) ?? [] }

    private static func run(_ mode: String) throws -> [Finding] {
        switch try? AgentProgram.startHelper(mode, of: "mortise-desktop", keepingErrors: true).receive() {
        case .done(let findings): return try [Finding](encoded: findings)
        case .failure(let error): throw error
        default:
            throw MortiseError(
                .unavailable, "mortise-desktop did not run to its end.",
                advice: "Check that it is installed beside mortise, and try again.")
        }
    }
}
