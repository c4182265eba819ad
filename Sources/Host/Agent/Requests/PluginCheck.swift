import Glibc
import MortiseCore
@_spi(Agent) import MortisePlugin
import MortiseWire

/// Runs the conformance kit for `mortise plugin check`, in a process that runs as the caller and holds no vault.
struct PluginCheck {
    let connection: Connection
    let request: Request

    func findings() throws -> [Finding] {
        let (path, kind) = try locate(request.required(.name))
        let person = RemoteConversation(
            connection: connection, stage: .existing, isInteractive: request.has(.interactive))
        var kit = Conformance(options: try request.options(), asking: person)
        kit.triesWrongSecret = request.has(.wrongSecret)
        if request.has(.trace) { kit.trace = connection.notify }
        do {
            return try kit.check(pluginAt: path).map { finding in
                let level: Finding.Level =
                    switch finding.verdict {
                    case .passed: .ok
                    case .skipped: .note
                    case .failed: .problem
                    }
                return Finding(level, "\(finding.check): \(finding.message)", hint: finding.mend)
            }
        } catch {
            throw MortiseError(error, from: kind)
        }
    }

    /// An installed kind comes before a file of that name in the current folder.
    private func locate(_ name: String) throws -> (path: String, kind: Kind) {
        let kind = Kind(name)
        let folders = try Layout.ofCaller().layout.pluginFolders
        let installed = kind.isWellFormed ? PluginHost(folders: folders, account: nil) { _, _ in }.path(of: kind) : nil
        let path = installed ?? name
        guard let file = try Files.status(of: path) else {
            throw MortiseError(
                kind.isWellFormed ? .unavailable : .badInput, "There is no plugin \(name.quoted).",
                advice: "Give a plugin's path, or the kind of one in \(folders.joined(separator: " or ")).")
        }
        guard file.st_mode & S_IFMT == S_IFREG, access(path, X_OK) == 0 else {
            throw MortiseError(.badInput, "\(path) is not an executable file.", advice: "Run `chmod +x` on it.")
        }
        return (path, kind)
    }
}
