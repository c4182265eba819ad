import MortiseSystem
import MortiseWire

extension Command {
    static let pluginNew = Command(
        synopsis: "plugin new NAME", summary: "Write a working factor plugin and its test, to start from",
        options: [.language, .source],
        details: """
            It makes the folder NAME, with the plugin mortise-factor-NAME. The language is Python unless you name another.
            A Swift plugin depends on Mortise's source: the folder that this command was built in, or --source.
            """,
        examples: ["mortise plugin new token", "mortise plugin new token --language swift --source ~/src/mortise"]
    ) { line in
        let template = try PluginTemplate(named: line[0], language: line[.language] ?? "python", source: line[.source])
        try template.write()
        console.add(["files": .array(template.paths.map(JSON.string))])
        console.note("Wrote \(template.paths.joined(separator: ", ")).")
        console.note("Test it with: cd \(line[0]) && \(template.testCommand)")
    }

    static let pluginCheck = Command(
        synopsis: "plugin check KIND|PATH", summary: "Test a factor plugin against the protocol",
        options: [.option, .secretFile, .wrongSecret, .trace],
        details: """
            It enrols and derives several times, as you and in no vault, so a device may want several touches. Each
            prompt is asked once, but a one-time code each time. It fails if any check does, and says how to mend each.
            """,
        examples: [
            "mortise plugin check ./mortise-factor-keyfile --option path=$PWD/trial.key",
            "mortise plugin check pkcs11 --trace",
        ]
    ) { line in
        var request = Request(.checkPlugin, [.name: line[0]])
        request.set(.wrongSecret, if: line.has(.wrongSecret))
        request.set(.trace, if: line.has(.trace))
        try show(findings: [Finding](encoded: Client(line).call(request)))
    }
}
