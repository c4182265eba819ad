import MortiseCore
import MortiseWire

/// Reads the machine's PAM files, and finds what is wrong with Mortise's lines in them. It runs no module.
struct PAMStack {
    /// Nobody would read more findings than this, and they might not fit in a frame.
    private static let mostFindings = 40
    /// Services that raise privileges. They never change the lock state.
    private static let elevations = ["sudo", "sudo-i", "polkit-1"]
    private static let folder = "/etc/pam.d"

    /// A service that `folder` lacks is sought in the vendor's folder.
    private let files = PAMFiles(folders: [PAMStack.folder, "/usr/lib/pam.d"])

    /// The first login line that a tied user cannot log in without.
    var secondFactorLine: PAMLine? { files.everyLine.first(where: \.isSecondFactor) }

    var hasSessionLine: Bool { files.everyLine.contains { $0.role == .session } }

    /// Empty if no file names the module.
    func findings() -> [Finding] {
        let own = files.everyLine.filter(\.concernsMortise)
        guard !own.isEmpty else { return [] }

        var findings = own.flatMap { $0.faults() }
        for (name, path) in wholeServices {
            for group in PAMLine.Group.allCases { findings += PAMChain(group, at: path, in: files).orderFaults() }
            findings += [missingSessionLine(of: name, at: path)].compactMap { $0 }
        }
        findings += [missingPasswordLine()].compactMap { $0 }

        // A line in a shared file is checked once for each service, so its findings repeat.
        var seen: Set<String> = []
        findings = findings.filter { seen.insert($0.message).inserted }
        let problems = findings.filter { $0.level == .problem }
        let notes = findings.filter { $0.level != .problem }
        let mode = secondFactorLine.map { _ in " For a tied user, the login line is a second factor." } ?? ""
        let sound = Finding(.ok, "Mortise's lines in \(Self.folder) are in a right order.\(mode)")
        return Array(((problems.isEmpty ? [sound] : problems) + notes).prefix(Self.mostFindings))
    }

    /// Leaves out files such as common-auth, which are only ever part of a service.
    private var wholeServices: [(key: String, value: String)] {
        let included = Set(files.everyLine.compactMap(files.path(includedBy:)))
        return files.services.sorted { $0.key < $1.key }.filter { name, path in
            !included.contains(path)
                || !name.hasPrefix("common-") && files.lines(at: path).contains(where: \.isInclusion)
        }
    }

    private func missingSessionLine(of service: String, at path: String) -> Finding? {
        let session = PAMChain(.session, at: path, in: files)
        // A screen locker opens no session, and a non-interactive session does not keep a vault unlocked.
        guard !session.lines.isEmpty, !session.lines.contains(where: \.concernsMortise),
            !Self.elevations.contains(service),
            !session.inclusions.contains(where: { $0.target.hasSuffix("-noninteractive") }),
            let unlocking = PAMChain(.auth, at: path, in: files).lines.first(where: { $0.role != nil })
        else { return nil }
        return unlocking.finding(
            "This line unlocks the vault for \(path), which has no session line, so logging out does not lock it.",
            fix: "Add `session optional \(PAMLine.ownModule)` to that file.", as: .note)
    }

    private func missingPasswordLine() -> Finding? {
        guard let follow = files.everyLine.first(where: { $0.role == .follow }),
            let path = files.services["passwd"] ?? files.services["other"],
            !PAMChain(.password, at: path, in: files).lines.contains(where: \.concernsMortise)
        else { return nil }
        return follow.finding(
            "The vault follows the login password, but \(path) has no password line, so `passwd` parts the two.",
            fix: "Add `password optional \(PAMLine.ownModule)` at the end of that file.", as: .note)
    }
}
