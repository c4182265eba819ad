/// Every limit of size, depth, rate and time. Each is far above real use, and is checked before the work that it bounds.
///
/// docs/limits.md says what happens past each. The constants of a specification stay with their code. So do the limits
/// of the modules that cannot see this one: `PluginLimits`, the FIDO2 factor's `Timeouts`, and the PAM module's `Limits`.
package enum Limits {
    // MARK: A vault
    package static let nameBytes = 1024
    package static let fieldBytes = 1 << 20
    package static let fieldsPerRecord = 1000
    /// A record's values together. A write encrypts them all anew.
    package static let recordBytes = 32 << 20
    /// One value of its database, of which the header is the largest.
    package static let storedValueBytes = 48 << 20
    /// The policy and the recovery wrapper, with which a backup starts.
    package static let rescueBytes = 1 << 20

    /// What the cipher for documents can take.
    package static let documentBytes = (1 << 52) - 1

    // MARK: Named keys
    package static let keyNameBytes = 255
    /// Each sync carries them all, and each unlock reads them all.
    package static let namedKeys = 1000
    /// The kernel lets a user hold 200 keys of all sorts.
    package static let folders = 64
    /// How deep a tree may be, for it to be moved into or out of encryption. Each level takes three descriptors.
    package static let folderDepth = 256
    /// The copy of its key that a folder carries.
    package static let sealBytes = 1024
    /// The kernel's list of mounts, and the agent's list of one user's folders.
    package static let mountTableBytes = 16 << 20
    package static let folderListBytes = 1 << 20
    /// How many programs may wait for one vault to lock.
    package static let lockWatchers = 256

    // MARK: The desktop
    /// An app's item: its attributes, and the bytes of those with its label. Its secret may be as large as a field.
    package static let appAttributes = 128
    package static let appTextBytes = 64 << 10
    /// What one client of the Secret Service may hold, and what all may together.
    package static let sessionsPerClient = 2048
    package static let sessions = 32768
    package static let promptsPerClient = 64
    package static let secretsPerCall = 32768
    /// The session collection, which is in the service's memory.
    package static let sessionCollectionBytes = 16 << 20
    /// One message on a bus, in values and in bytes. The secrets of one reply may take as many bytes.
    package static let busValues = 1 << 18
    package static let busBytes = 16 << 20
    package static let sshKeyBytes = 64 << 10

    // MARK: Factors
    package static let typedSecretBytes = 1024
    package static let labelBytes = 128
    /// More than every enrolment at its largest.
    package static let headerFileBytes = 16 << 20
    package static let enrollments = 64
    package static let factorStateBytes = 128 << 10
    package static let factorOptions = 32
    package static let factorOptionBytes = 4096
    package static let largestKDFMiB = 4 << 10
    package static let largestKDFPasses = 64

    // MARK: A policy
    /// The agent's settings too.
    package static let policyFileBytes = 64 << 10
    /// A stored policy has every key written out, including those that later releases add.
    package static let storedPolicyBytes = 2 * policyFileBytes
    package static let keptVersions = 1000
    package static let ways = 64
    package static let kindsPerWay = 4
    /// The kinds of one "any k of n" entry, and the plain ways that all entries stand for.
    package static let kindsPerThreshold = 8
    package static let plainWays = 1024
    /// How often the key is split. A way that repeats a kind takes a split for each choice of that kind's enrolments.
    package static let splits = 2048
    package static let policyDays = 3650
    /// The most characters that it may ask of a password or a passcode.
    package static let requiredCharacters = 256
    package static let baselineTries = 1000

    // MARK: An import
    /// The file. The system agent takes less, and one at a time from each user.
    package static let importBytes = 256 << 20
    package static let importBytesPerUser = 64 << 20
    package static let jsonDepth = 32
    /// As many as a spreadsheet has.
    package static let importColumns = 16384
    package static let importFolders = 100_000
    /// How far down a sheet its header is looked for.
    package static let importTitle = (lines: 30, bytes: 256 << 10)

    // MARK: Other input of commands
    package static let secretFileBytes = 64 << 10
    package static let gitCredentialBytes = 192 << 10
    /// The kernel's limit on one variable, with its name.
    package static let variableBytes = 128 << 10
    package static let generatedCharacters = 4...1024
    /// A URL's host, with its port and any `user:password@` before it.
    package static let originBytes = 4096
    /// A login's regular expression: the longest address that it is tried on, and the steps of one try.
    package static let matchPattern = (addressBytes: 8 << 10, steps: 200_000)
    /// What `doctor` reads of a machine's PAM files: bytes of each, and the lines and includes of one service.
    package static let pamStack = (fileBytes: 256 << 10, lines: 1000, depth: 16)
    package static let clipboardSeconds = 45

    // MARK: The agent's clients
    package static let frameBytes = 256 << 10
    package static let requestArguments = 1024
    package static let requestsPerVault = 256
    package static let connectionsPerUser = 320
    /// Counted apart, so that whoever has only the fill socket cannot keep a `lock` out.
    package static let fillConnectionsPerUser = 64
    /// Root's connections are those of everyone's logins.
    package static let connectionsOfRoot = 4096
    /// A backup counts as old after this long, and sooner if the vault has changed since.
    package static let backupDays = 30
    package static let changedBackupDays = 7
    package static let logBytes = 256 << 10
    /// Of what one run of a plugin prints.
    package static let loggedPluginLines = 40
    /// Viewers' copies of documents take at most the machine's memory divided by this.
    package static let viewShareOfAll = 2

    // MARK: Logins
    package static let sessionsPerUser = 1024
    /// The user's own programs get fewer, so that they cannot group out a real login.
    package static let sessionsWithoutRoot = 64
    package static let sessionNameBytes = 64
    package static let sessionFileBytes = 256 << 10
    /// Failed logins may leave tickets behind, so the oldest make way.
    package static let ticketsPerUser = 32
    package static let ticketLife = Duration.seconds(60)

    // MARK: What the system agent gives one user, unless the administrator says otherwise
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
    /// The most that the administrator may say, in a quota's own unit.
    package static let largestQuota = 1 << 30

    // MARK: What it gives all users' key derivations together
    /// Half of the machine's memory, within these bounds. The least has room for a calibrated one in each lane.
    package static let kdfMemoryMiB = 2 * ordinaryKDF.memoryMiB...ordinaryKDFsMiB + largestKDFMiB
    /// Calibration stays within this. Work is memory times passes, and this much takes two or three seconds.
    package static let ordinaryKDF = (memoryMiB: 256, work: 256 * 16)
    package static let ordinaryKDFsMiB = 1 << 10

    // MARK: Between a device and its authority
    package static let smallRequestBytes = 16 << 10
    package static let deviceReportBytes = 4 << 10
    /// The file that names a managed vault's account, with a handover for each of its authority's keys.
    package static let addressFileBytes = 256 << 10
    /// A page of a sync, but for its last record; and a part of a document.
    package static let syncPageBytes = 1 << 20
    /// The changes of one write. The largest record fits, with all its names.
    package static let writeBytes = 40 << 20
    /// How many of its own writes a device remembers between syncs.
    package static let receipts = 256

    /// How long a command or an agent waits for each of these.
    package enum Wait {
        /// A new connection's request, however it trickles in.
        package static let request = Duration.seconds(10)
        /// A client's answer to a prompt, or its room for output. Either may have a proof behind it, which should not
        /// wait for ever for whoever comes by.
        package static let client = Duration.seconds(300)
        /// Another unlock that is using the same enrolment, if that one's state changes with each use.
        package static let changingState = Duration.seconds(5)
        /// A request's turn among those of its user.
        package static let turn = Duration.seconds(60)
        /// The agent's greeting, and before that a place in its queue.
        package static let agent = Duration.seconds(10)
        /// The system agent's first reading of the ties in older vaults, which holds up its start.
        package static let tiesAtStart = Duration.seconds(5)
        package static let agentExit = Duration.seconds(60)
        package static let clipboardHolder = Duration.seconds(15)
        package static let keyringDaemon = Duration.seconds(30)
        /// One command. Real chips can take over a second, and may first have to finish another program's.
        package static let tpm = Duration.seconds(10)
        /// A chip that says to try again.
        package static let busyTPM = Duration.seconds(3)
        /// A sign of life from the authority.
        package static let authority = Duration.seconds(10)
        /// The same in a login. Two fit into the ten seconds for which the module waits.
        package static let authorityAtLogin = Duration.seconds(4)
        /// The whole of one large request to the authority, or of its answer.
        package static let transfer = Duration.seconds(1800)
        /// A person who is signing in at an identity provider.
        package static let singleSignOn = Duration.seconds(1800)
    }

    /// The authority's own.
    package enum Server {
        // MARK: Connections
        package static let connections = 4096
        /// One address may have the connections divided by this.
        package static let connectionShareOfAddress = 4
        /// A request's line and headers.
        package static let headerBytes = 32 << 10
        /// For a connection's next request to start, the TLS handshake and the headers included.
        package static let timeout = Duration.seconds(15)
        /// A body or an answer may fall that far behind this speed.
        package static let slowestBytesPerSecond = 8 << 10
        /// In memory at once, with half for one address.
        package static let bodyBytes = 256 << 20
        /// More, so that strangers, who can send bodies but get no large answer, cannot stop syncs.
        package static let bodyAndAnswerBytes = bodyBytes + 128 << 20
        /// A body or an answer of a check-in's size is bounded by the connections alone.
        package static let uncountedBytes = smallRequestBytes + policyFileBytes

        // MARK: Work that goes on at once, and how many more requests may wait for it
        /// Narrower on a machine with few processors, as are the data requests.
        package static let hashing = (width: 4, queue: 64)
        package static let dataRequests = (width: 6, queue: 512)
        package static let providerCalls = (width: 16, queue: 64)
        /// Checking and opening a body takes several copies of it.
        package static let largeBodies = (width: 2, queue: 64)
        package static let largeBodyBytes = 2 * syncPageBytes
        /// Check-ins have connections to the database that nothing slow can take.
        package static let databaseConnections = (checkIns: 4, other: 8)
        package static let databaseSeconds = 60
        /// Disk space that is kept for revocations, and how much of it is freed at a time.
        package static let reserveBytes = 512 << 10
        package static let reserveStepBytes = 32 << 10

        // MARK: Sign-ins: how many may follow the first at once, and the time for each one more
        package static let missesPerAccount = (spare: 5, cost: Duration.seconds(600))
        package static let missesPerAddress = (spare: 30, cost: Duration.seconds(60))
        package static let invitationsPerAddress = (spare: 100, cost: Duration.seconds(10))

        // MARK: An account, which holds what a vault can
        package static let itemsPerAccount = Int64(recordsPerVault)
        package static let bytesPerAccount = Int64(vaultMiB) << 20
        package static let uploadsPerDevice = 16
        package static let uploadLife = Duration.seconds(86400)
        package static let hostBytes = 255
        /// An account of up to this size may grow however little of the disk is free.
        package static let smallAccountBytes: Int64 = 1 << 20
        /// What an account's removed names and past writes may take, however small its quota is.
        package static let leastOverheadBytes: Int64 = 1 << 30

        // MARK: The fleet
        package static let groupNameBytes = 255
        package static let signingKeys = 256
        /// Kept in the log for each account, and for all unknown names together.
        package static let loggedFailures = 200
        /// How many combinations of groups have their policy kept in memory.
        package static let cachedPolicies = 16384
        package static let metricsConnections = 32

        // MARK: The identity provider, and TLS
        package static let providerAnswerBytes = 256 << 10
        package static let providerPatience = Duration.seconds(8)
        package static let invitationSeconds = 3600
        /// A certificate chain, or its key.
        package static let certificateBytes = 64 << 10
        package static let certificatesPerChain = 16
    }
}
