import Glibc
import MortiseSystem
import MortiseWire

/// The person's text editor, run on a value in a file in memory.
struct Editor {
    /// By default Vim keeps deleted text in ~/.viminfo, and Neovim keeps its swap file under the home folder too.
    private static let vimOptions = [
        "-n", "-i", "NONE", "--cmd", "au BufReadPre * set noundofile nobackup nowritebackup",
    ]

    /// Shell text, which may hold arguments.
    private let command = environment("VISUAL") ?? environment("EDITOR") ?? (locate("editor") == nil ? "vi" : "editor")

    /// Returns the file's contents once the editor has exited successfully.
    func edit(_ value: Secret) throws -> Secret {
        let holder = try AgentProgram.startHelper("--hold-edit-folder")
        defer {
            // The holder hangs up once the folder is gone.
            try? holder.send(.emptied)
            _ = try? holder.receive(within: Limits.Wait.agent)
        }
        let path: String
        switch try? holder.receive(within: Limits.Wait.agent) {
        case .data(let folder)?: path = folder.withExposedBytes { String(decoding: $0, as: UTF8.self) } + "/value.txt"
        case .failure(let error)?: throw error
        default: throw MortiseError(.failed, "The folder for the editor's file could not be made.", remedy: .retry)
        }
        try Descriptor(creating: path).write(value)
        let words = ["/bin/sh", "-c", command + " \"$@\"", "sh"] + (isVim ? Self.vimOptions : []) + [path]
        let status = try ChildProcess(words: words).run()
        guard status == 0 else {
            throw MortiseError(
                .failed, "The editor \(command.quoted) ended with status \(status), so nothing was changed.",
                advice: "Run the command again, or set VISUAL to another editor.")
        }
        // Two extra bytes let the agent see that a value is too large, even after its line ending is dropped.
        return try Files.read(path, upTo: Limits.fieldBytes + 2) ?? Secret(copying: [])
    }

    /// Links are resolved, since `vi` and `editor` often point to Vim.
    private var isVim: Bool {
        let program = command.split(separator: " ").first.flatMap { locate(String($0)) }.flatMap(resolvedPath)
        let name = program?.split(separator: "/").last?.prefix { $0 != "." }
        return ["vim", "nvim", "gvim", "vimx"].contains(name)
    }
}

private func locate(_ program: String) -> String? {
    guard !program.contains("/") else { return program }
    let folders = (environment("PATH") ?? "/usr/bin:/bin").split(separator: ":")
    return folders.map { "\($0)/\(program)" }.first { access($0, X_OK) == 0 }
}
