/// Every limit on the size of input. Each is far above real use, and is checked before the work that it bounds.
package enum Limits {
    package static let typedSecretBytes = 1024
    package static let nameBytes = 1024
    package static let labelBytes = 128
    package static let fieldBytes = 1 << 20
    package static let fieldsPerRecord = 1000
    /// A record's values together. A write encrypts them all anew.
    package static let recordBytes = 32 << 20
    /// A file to import. The system agent takes less, and one at a time from each user.
    package static let importBytes = 256 << 20
    package static let importBytesPerUser = 64 << 20
    package static let enrollments = 64
    package static let factorStateBytes = 128 << 10
    package static let factorOptions = 32
    package static let factorOptionBytes = 4096
    package static let ways = 64
    package static let kindsPerWay = 4
    package static let policyFileBytes = 64 << 10
    package static let secretFileBytes = 64 << 10
    package static let gitCredentialBytes = 192 << 10
    /// The kernel's limit on one variable, with its name.
    package static let variableBytes = 128 << 10
    package static let clipboardSeconds = 45
    package static let frameBytes = 256 << 10
    package static let requestArguments = 1024
    package static let requestsPerVault = 256
    package static let connectionsPerUser = 320
    /// Counted apart, so that whoever has only the fill socket cannot keep a `lock` out.
    package static let fillConnectionsPerUser = 64
    /// Root's connections are those of everyone's logins.
    package static let connectionsOfRoot = 4096
    package static let logBytes = 256 << 10
    /// Viewers' copies of documents take at most the machine's memory divided by this.
    package static let viewShareOfAll = 2

    // Between a device and its authority.
    package static let smallPetitionBytes = 16 << 10
    /// A page of a sync, but for its last record; and a part of a document.
    package static let syncPageBytes = 1 << 20
    /// The changes of one write. The largest record fits, with all its names.
    package static let writeBytes = 40 << 20
    /// How many of its own writes a device remembers between syncs.
    package static let receipts = 256

    // What the system agent gives one user, unless the administrator says otherwise.
    package static let vaultMiB = 64 << 10
    package static let recordsPerVault = 250_000
    /// A twentieth of the disk is kept free, or this much if that is less.
    package static let diskReserveMiB = 2 << 10
    /// A vault up to this size may grow into that reserve.
    package static let smallVaultBytes = 16 << 20
    /// For viewers' copies: a sixteenth of the machine's memory, or this much if that is less.
    package static let viewMiB = 1 << 10
    /// A user's copies may take this much even when all users' have taken their share.
    package static let smallViewBytes = 16 << 20
    /// For values on their way in, and as much for those on their way out.
    package static let transferBytesPerUser = 64 << 20
    /// For requests that go through a whole vault.
    package static let surveyBytesPerUser = 128 << 20

    // What it gives all users' key derivations together.
    /// Half of the machine's memory, within these bounds. The least has room for a calibrated one in each lane.
    package static let kdfMemoryMiB = 2 * ordinaryKDF.memoryMiB...ordinaryKDFsMiB + largestKDFMiB
    /// Calibration stays within this. Work is memory times passes, and this much takes two or three seconds.
    package static let ordinaryKDF = (memoryMiB: 256, work: 256 * 16)
    package static let ordinaryKDFsMiB = 1 << 10
    package static let largestKDFMiB = 4 << 10
}
