import Glibc
import MortiseSystem
import MortiseWire

/// The files that `plugin new` writes. In each language they are the same factor: a file that stands in for a device.
struct PluginTemplate {
    typealias File = (path: String, text: String)

    private static let builtInKinds = ["password", "passcode", "pin", "recovery", "fido2"]

    let testCommand: String
    private let name: String
    private let files: [File]

    init(named name: String, language: String, source: String?) throws {
        guard Kind(name).isWellFormed, !Self.builtInKinds.contains(name) else {
            throw MortiseError(
                .badInput, "\(name.quoted) cannot be the name of a plugin.",
                advice:
                    "Use up to 32 of a to z, digits and dashes, starting with a letter, and no built-in kind's name.")
        }
        guard !name.hasPrefix("mortise-factor-") else {
            throw MortiseError(
                .badInput, "The name is the plugin's kind alone.",
                advice: "Leave out \"mortise-factor-\", which is added for you.")
        }
        self.name = name
        switch language {
        case "python": files = [("mortise-factor-\(name)", Self.python(name)), ("test", Self.test(name))]
        case "sh": files = [("mortise-factor-\(name)", Self.shell(name)), ("test", Self.test(name))]
        case "swift": files = Self.swift(name, dependency: try Self.dependency(on: source))
        default:
            throw MortiseError(
                .badInput, "There is no template for \(language.quoted).",
                advice: "Give --language python, sh or swift.")
        }
        testCommand = language == "swift" ? "swift test" : "./test"
    }

    var paths: [String] { files.map { "\(name)/\($0.path)" } }

    /// Writes only into a folder that it has just made, so that nothing is ever overwritten.
    func write() throws {
        guard try !Files.exists(name) else {
            throw MortiseError(
                .failed, "\(name.quoted) exists already, and was left as it is.",
                advice: "Choose another name, or another folder.")
        }
        try systemCall("make the folder \(name)") { mkdir(name, 0o755) }
        for (path, file) in zip(paths, files) {
            try Files.makeFolder(Files.parent(of: path), mode: 0o755)
            try Descriptor(writing: path, afresh: true).write(file.text + "\n")
            try systemCall("set the mode of \(path)") { chmod(path, file.text.hasPrefix("#!") ? 0o755 : 0o644) }
        }
    }

    /// The arguments of SwiftPM's `.package`.
    private static func dependency(on source: String?) throws -> (declaration: String, name: String) {
        if let source, strstr(source, "://") != nil || source.hasPrefix("git@") {
            let last = source.split(separator: "/").last.map(String.init) ?? source
            return (
                "url: \(source.debugDescription), branch: \"main\"",
                last.hasSuffix(".git") ? String(last.dropLast(4)) : last
            )
        }
        // A build leaves the command in .build/TRIPLE/release.
        let candidate = source ?? programFolder() + "/../../.."
        guard let resolved = realpath(candidate + "/Sources/Factors/Plugin/../../..", nil) else {
            throw MortiseError(
                .badInput,
                source.map { "\($0.quoted) is not Mortise's source folder." }
                    ?? "A Swift plugin is built with Mortise's source.",
                advice: "Name that folder, or its git repository's URL, with --source.")
        }
        defer { free(resolved) }
        return ("name: \"Mortise\", path: \(String(cString: resolved).debugDescription)", "Mortise")
    }

    private static func test(_ name: String) -> String {
        """
        #!/bin/sh
        # Runs the conformance kit on the plugin. Add --trace to see each line.
        set -eu
        device=$(mktemp)
        trap 'rm -f "$device"' EXIT
        head -c 32 /dev/urandom >"$device"
        mortise plugin check "$(dirname "$0")/mortise-factor-\(name)" --option device="$device" "$@"
        """
    }
}
