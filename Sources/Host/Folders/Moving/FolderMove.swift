import CMortiseFolders
import Glibc
@_spi(System) import MortiseSystem
import MortiseWire

/// Moves a directory's files into or out of encryption, which the kernel cannot do in place.
///
/// They are copied into a hidden directory beside it, the two swap names in one step, and the old one is removed. So
/// at every moment the directory's own name leads to all its files, and the hidden one holds only spare copies.
package struct FolderMove {
    package enum Direction: String, CaseIterable {
        case encrypting, decrypting
    }

    /// A directory that was found fit to move, and what the move will involve.
    package struct Plan {
        fileprivate let survey: TreeSurvey

        package var bytes: Int { survey.bytes }

        /// How many files also have a name outside the directory, which keeps the old contents.
        package var filesLinkedOutside: Int { survey.filesLinkedOutside }
    }

    private let directory: Directory
    private let direction: Direction
    private let parent: Descriptor
    private let sparePath: String
    private let walk = ParallelWalk()

    package init(_ direction: Direction, _ directory: Directory) throws {
        self.directory = directory
        self.direction = direction
        parent = try Descriptor(directory: Files.parent(of: directory.path))
        sparePath = Self.sparePath(for: direction, directory.path)
        guard try directory.descriptor.tryLock() else {
            throw MortiseError(
                .failed, "\(directory.path.quoted) is being moved already.", advice: "Wait for that to end.")
        }
    }

    /// Where the hidden directory is. One that is there while no move runs was left by an interruption.
    package static func sparePath(for direction: Direction, _ path: String) -> String {
        var name = path.lastComponent
        while name.utf8.count > 200 { name.removeLast() }
        return (Files.parent(of: path) == "/" ? "" : Files.parent(of: path)) + "/.mortise-\(direction.rawValue)-\(name)"
    }

    /// The old directory, if an earlier move was interrupted after the swap.
    package func leftover() -> Descriptor? {
        let isSwapped = (directory.policy.identifier != nil) == (direction == .encrypting)
        return isSwapped ? try? openSpare() : nil
    }

    /// Removes the unfinished copy of an interrupted move. Returns whether there was one.
    package func abandon() throws -> Bool {
        guard leftover() == nil, try Files.exists(sparePath) else { return false }
        try discardCopy()
        return true
    }

    /// Throws if the move could not succeed. It changes nothing, except that it removes an interrupted move's copy.
    package func plan() throws -> Plan {
        try directory.checkIsNoMountPoint()
        guard Files.isWritable(parent.stablePath) else {
            throw MortiseError(
                .badInput, "The files are copied beside \(directory.path.quoted), and you may not write there.",
                advice: "Run this with sudo, or make a directory inside it for the files.")
        }
        if let mount = try Mount.all().first(where: { $0.point.relative(to: directory.path) != nil }) {
            throw MortiseError(
                .badInput, "A file system is mounted at \(mount.point.quoted).", advice: "Unmount it first.")
        }
        // It may have the only copy of some files, and the next move in that direction would discard it.
        let earlier = Self.sparePath(for: direction == .encrypting ? .decrypting : .encrypting, directory.path)
        guard try !Files.exists(earlier) else {
            throw MortiseError(
                .failed, "An earlier move has left files in \(earlier.quoted). Nothing was changed.",
                advice: "Run that command again. If they stay, take what you need from there, and remove the rest.")
        }
        try checkUnused()
        let survey = try survey()
        try discardCopy()
        try checkRoom(for: survey)
        walk.allowThreads(forTreeOf: survey.entries)
        return Plan(survey: survey)
    }

    /// Copies the files, and swaps the copy in. `key` encrypts the copy. Returns the old directory.
    package func swapInCopy(by plan: Plan, encryptedWith key: FolderKey?, progress: @escaping (Int) -> Void) throws
        -> Descriptor
    {
        try systemCall("create \(sparePath)") { mkdirat(parent.number, sparePath.lastComponent, 0o700) }
        do {
            let copy = try openSpare()
            guard try copy.status().st_uid == geteuid() else { throw MortiseError(changedDuringMove: sparePath) }
            if let key { try copy.encrypt(with: key) }
            try Self.writingBack(to: parent) {
                try TreeCopier(into: copy, along: walk, progress: progress).copy(directory.descriptor)
            }
            try systemCall("save the copy of \(directory.path)") { mortise_sync_file_system(copy.number) }
            try checkUnused()
            guard try survey().fingerprint == plan.survey.fingerprint,
                try Entry(Array(directory.path.lastComponent.utf8CString), in: parent).status.st_ino
                    == directory.descriptor.status().st_ino
            else { throw MortiseError(changedDuringMove: directory.path) }
            try systemCall("replace \(directory.path)") {
                mortise_exchange(parent.number, directory.path.lastComponent, sparePath.lastComponent)
            }
        } catch {
            try? discardCopy()
            throw error
        }
        return try openSpare()
    }

    /// Removes the old files once the swap is on the disk. `emptied` is called before the last trace of the move goes.
    package func remove(_ old: Descriptor, emptied: () throws -> Void = {}) throws {
        try parent.sync()
        guard try TreeRemover(walk: walk).empty(old, keeping: Descriptor(directory: directory.path)) else {
            throw MortiseError(
                .failed,
                "The move is done, but \(sparePath.quoted) has files that are newer, or that the folder lacks.",
                advice: "Take what you need from there, and remove the rest.")
        }
        try emptied()
        try removeSpare()
    }

    /// Has the kernel encrypt and write what `body` copies while that goes on, which it would otherwise put off.
    ///
    /// A failure is left for the final sync to report, which it does because that has another descriptor.
    private static func writingBack(to fileSystem: Descriptor, during body: () throws -> Void) throws {
        let end = try WakeupSignal()
        let thread = try ScopedThread {
            while !end.descriptor.isReadable(within: .milliseconds(100)) { mortise_sync_file_system(fileSystem.number) }
        }
        defer {
            end.ring()
            extendLifetime(thread)
        }
        try body()
    }

    private func survey() throws -> TreeSurvey {
        try TreeSurvey(of: directory.descriptor, isEncrypted: direction == .decrypting)
    }

    private func openSpare() throws(SystemError) -> Descriptor {
        let number = try systemCall("open \(sparePath)") {
            openat(parent.number, sparePath.lastComponent, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
        }
        return Descriptor(number, name: sparePath)
    }

    private func discardCopy() throws {
        do { try TreeRemover(walk: walk).empty(openSpare()) } catch let error as SystemError where error.code == ENOENT
        { return }
        try removeSpare()
    }

    private func removeSpare() throws {
        try systemCall("remove \(sparePath)") { unlinkat(parent.number, sparePath.lastComponent, AT_REMOVEDIR) }
        try parent.sync()
    }

    /// A program that has a file open would go on writing to the old one.
    private func checkUnused() throws {
        guard let holders = OpenFiles.holders(of: directory.path) else { return }
        throw MortiseError(
            .failed, "\(directory.path.quoted) is in use: \(holders). Nothing was changed.",
            advice: "Close those, or leave the directory in that shell, and run the command again.")
    }

    private func checkRoom(for survey: TreeSurvey) throws {
        var disk = statvfs()
        try systemCall("look at the disk of \(directory.path)") { fstatvfs(parent.number, &disk) }
        let free = Int(disk.f_bavail) * Int(disk.f_frsize)
        // Encrypted names are longer, and the copy's extents may be laid out otherwise.
        let needed = survey.bytes + survey.bytes / 100 + 64 * survey.entries
        guard free < needed || disk.f_favail < survey.entries else { return }
        let lack =
            free < needed ? "\(needed.asSize), and the disk has \(free.asSize) free" : "more inodes than are free"
        throw MortiseError(
            .failed, "There is no room for a copy of \(directory.path.quoted): it takes \(lack). Nothing was changed.",
            advice: "Free some space. The move gives it back when it is done.")
    }
}

extension String {
    fileprivate var lastComponent: String { relative(to: "/")?.last ?? "" }
}
