// swift-tools-version: 6.2
import PackageDescription

// Loading shared libraries would take longer than all the rest of a `get`, so the Makefile asks for a static command.
// It is not the default because such a program cannot start with a run path, which only a flag to SwiftPM leaves out.
let staticCommand: [LinkerSetting] =
    Context.environment["MORTISE_STATIC_COMMAND"] == nil
    ? [] : [.unsafeFlags(["-static-executable", "-use-ld=lld", "-Xclang-linker", "-static-pie"])]

// One call into the regular expression library, such as `contains` of a string, adds two megabytes to every start.
let withoutRegex = SwiftSetting.unsafeFlags(["-Xfrontend", "-disable-implicit-string-processing-module-import"])

// Core's modules re-export those below them, but SwiftPM rebuilds a target only when one that it names has changed.
// So each target names all that it can see.
let system = ["MortiseBase", "MortiseSystem"]
let policy = system + ["MortiseCrypto", "MortisePolicy"]
let engine = policy + ["MortiseMembership", "MortiseEngine"]
let messages = engine + ["MortiseProtocol"]
let store = messages + ["MortiseStore"]
let leaves = store + ["MortiseImporting", "MortiseLogin", "MortiseManaged", "MortisePasswords"]
let core = leaves + ["MortiseCore"]

// One folder is a quick test or, for `make fuzz`, a libFuzzer program. It imports internals, which no release build can,
// and has links to parsers in the programs and the embedded libraries, which cannot be imported.
let fuzzed =
    core + [
        "MortiseFactors", "MortiseHTTP", "MortiseImport", "MortisePlugin", "MortiseWire", "MortiseBus",
        "MortiseFolders", "MortiseTang", "CMortiseCrypto", "CMortiseEmbedded",
    ]
let fuzzing: Target =
    Context.environment["MORTISE_FUZZER"] == nil
    ? .testTarget(name: "FuzzTests", dependencies: targets(fuzzed), path: "Tests/Fuzz", exclude: ["run", "Embedded"])
    : .executableTarget(
        name: "Fuzzer", dependencies: targets(fuzzed), path: "Tests/Fuzz",
        exclude: ["run", "Embedded", "SeedTests.swift"])

let package = Package(
    name: "Mortise",
    products: [
        .library(name: "MortiseEngine", targets: engine + ["MortiseFoundation"]),
        .library(name: "MortiseCore", targets: core + ["MortiseFoundation"]),
        .library(name: "MortiseFactors", targets: ["MortiseFactors"]),
        .library(name: "MortiseFIDO2", targets: ["MortiseFIDO2"]),
        .library(name: "MortisePlugin", targets: ["MortisePlugin"]),
        .library(name: "MortiseTPM", targets: ["MortiseTPM"]),
        .library(name: "MortiseHTTP", targets: ["MortiseHTTP"]),
        .executable(name: "mortise", targets: ["MortiseCLIMain"]),
        .executable(name: "mortised", targets: ["MortiseAgentMain"]),
        .executable(name: "mortise-desktop", targets: ["MortiseDesktopMain"]),
        .executable(name: "mortise-factor-tang", targets: ["MortiseTangMain"]),
        .executable(name: "mortise-authority", targets: ["MortiseAuthorityMain"]),
    ],
    targets: [
        // Core, in layers
        layer("MortiseBase", in: "Base", ["CMortiseWipe"]),
        layer("MortiseSystem", in: "System", ["MortiseBase", "CMortiseLinux"]),
        layer("MortiseCrypto", in: "Crypto", system + ["CMortiseSodium"]),
        layer("MortisePolicy", in: "Policy", system + ["MortiseCrypto", "CMortiseUTF8Proc"]),
        layer("MortiseMembership", in: "Membership", policy),
        layer("MortiseEngine", in: "Engine", policy + ["MortiseMembership"]),
        .target(
            name: "MortiseFoundation", dependencies: targets(engine), path: "Sources/Core/Foundation",
            swiftSettings: [.unsafeFlags(["-Xfrontend", "-disable-all-autolinking"])]),
        layer("MortiseProtocol", in: "Protocol", engine),
        layer("MortiseLogin", in: "Login", engine),
        layer("MortisePasswords", in: "Passwords", engine + ["CMortiseCrypto", "CMortiseSodium"]),
        layer(
            "MortiseStore", in: "Store",
            messages + ["CMortiseCrypto", "CMortisePCRE2", "CMortisePSL", "CMortiseSQLite", "CMortiseXXHash"]),
        layer("MortiseManaged", in: "Managed", store),
        layer("MortiseImporting", in: "Importing", store),
        layer("MortiseCore", in: "Vault", leaves),

        // Factors. Without package access, they see no more of the engine than a stranger's factor does.
        .target(
            name: "MortiseFactors", dependencies: targets(engine + ["CMortiseSodium"]), path: "Sources/Factors",
            exclude: ["FIDO2", "Plugin", "PythonPlugin", "Age", "PKCS11", "Tang", "WebAuthn"], packageAccess: false),
        .target(
            name: "MortiseFIDO2", dependencies: targets(engine + ["CMortiseFido2"]), path: "Sources/Factors/FIDO2",
            packageAccess: false),
        .target(
            name: "MortisePlugin",
            dependencies: targets(engine + ["CMortiseLinux", "CMortiseSpawn"]),
            path: "Sources/Factors/Plugin",
            packageAccess: false),
        // It ships as a plugin, and has package access for the HTTP client.
        .target(
            name: "MortiseTang", dependencies: targets(messages + ["MortiseHTTP", "CMortiseLibjose"]),
            path: "Sources/Factors/Tang"),

        // Host
        .target(
            name: "MortiseTPM", dependencies: targets(engine + ["CMortiseSodium", "CMortiseTSS"]),
            path: "Sources/Host/TPM"),
        .target(name: "MortiseImport", dependencies: targets(system + ["MortiseCrypto"]), path: "Sources/Host/Import"),
        .target(name: "MortiseWire", dependencies: targets(system + ["CMortiseLinux"]), path: "Sources/Host/Wire"),
        .target(name: "MortiseHTTP", dependencies: targets(messages + ["CMortiseCurl"]), path: "Sources/Host/HTTP"),
        .target(
            name: "MortiseClipboard", dependencies: targets(system + ["MortiseWire", "CMortiseXCB"]),
            path: "Sources/Host/Clipboard"),
        .target(
            name: "MortiseTerminal", dependencies: targets(system + ["MortiseWire"]), path: "Sources/Host/Terminal"),
        .target(
            name: "MortiseFolders",
            dependencies: targets(system + ["MortiseWire", "CMortiseFolders", "CMortiseLinux"]),
            path: "Sources/Host/Folders"),
        .target(
            name: "MortiseBus", dependencies: targets(system + ["MortiseWire", "CMortiseBus"]), path: "Sources/Host/Bus"
        ),
        .target(
            name: "MortiseDesktop",
            dependencies: targets(
                system + [
                    "MortiseWire", "MortiseBus", "CMortiseBus", "CMortiseCrypto", "CMortiseLinux",
                    "CMortiseWipingAllocator",
                ]),
            path: "Sources/Host/Desktop"),
        .target(
            name: "MortiseCLI", dependencies: targets(system + ["MortiseWire", "MortiseTerminal", "MortiseFolders"]),
            path: "Sources/Host/CLI", swiftSettings: [withoutRegex]),
        .target(
            name: "MortiseAgent",
            dependencies: targets(
                core + [
                    "MortiseFactors", "MortiseFIDO2", "MortisePlugin", "MortiseTPM", "MortiseWire", "MortiseClipboard",
                    "MortiseImport", "MortiseHTTP", "MortiseFolders", "MortiseBus", "CMortiseBus", "CMortiseCrypt",
                    "CMortiseQR", "CMortiseSpawn",
                    "CMortiseUTF8Proc",
                    "CMortiseWipingAllocator",
                ]),
            path: "Sources/Host/Agent"),
        .target(
            name: "MortiseAuthority",
            dependencies: targets(
                core + [
                    "MortiseHTTP", "MortiseImport", "MortiseTerminal", "MortiseWire", "CMortiseJOSE",
                    "CMortiseMicroHTTPD", "CMortisePostgres", "CMortiseSodium", "CMortiseSQLite",
                    "CMortiseWipingAllocator",
                ]),
            path: "Sources/Host/Authority"),

        // Programs, each of which only calls its library
        .executableTarget(
            name: "MortiseCLIMain", dependencies: ["MortiseCLI"], path: "Sources/Host/Programs/mortise",
            linkerSettings: staticCommand),
        .executableTarget(
            name: "MortiseAgentMain", dependencies: ["MortiseAgent"], path: "Sources/Host/Programs/mortised"),
        .executableTarget(
            name: "MortiseDesktopMain", dependencies: ["MortiseDesktop"], path: "Sources/Host/Programs/mortise-desktop"),
        .executableTarget(
            name: "MortiseAuthorityMain", dependencies: ["MortiseAuthority"],
            path: "Sources/Host/Programs/mortise-authority"),
        .executableTarget(
            name: "MortiseTangMain", dependencies: ["MortisePlugin", "MortiseTang"],
            path: "Sources/Host/Programs/mortise-factor-tang"),

        // C
        loadedAtFirstUse("CMortiseBus"),
        loadedAtFirstUse("CMortiseCurl"),
        .target(name: "CMortiseFolders", path: "Sources/CLibraries/CMortiseFolders"),
        .target(name: "CMortiseLinux", path: "Sources/CLibraries/CMortiseLinux"),
        .target(name: "CMortiseLoader", path: "Sources/CLibraries/CMortiseLoader"),
        loadedAtFirstUse("CMortisePCRE2"),
        loadedAtFirstUse("CMortisePSL"),
        loadedAtFirstUse("CMortiseQR"),
        loadedAtFirstUse("CMortiseXCB"),
        .target(name: "CMortiseSpawn", path: "Sources/CLibraries/CMortiseSpawn"),
        loadedAtFirstUse("CMortiseTSS"),
        .target(name: "CMortiseWipe", path: "Sources/CLibraries/CMortiseWipe"),
        .target(name: "CMortiseWipingAllocator", path: "Sources/CLibraries/CMortiseWipingAllocator"),
        systemLibrary("CMortiseCrypt", debian: "libcrypt-dev"),
        systemLibrary("CMortiseSodium", debian: "libsodium-dev"),
        systemLibrary("CMortiseCrypto", debian: "libssl-dev"),
        systemLibrary("CMortiseSQLite", debian: "libsqlite3-dev"),
        systemLibrary("CMortiseUTF8Proc", debian: "libutf8proc-dev"),
        systemLibrary("CMortiseXXHash", debian: "libxxhash-dev"),
        systemLibrary("CMortiseFido2", debian: "libfido2-dev"),
        systemLibrary("CMortiseJOSE", debian: "libcjose-dev"),
        systemLibrary("CMortiseLibjose", debian: "libjose-dev"),
        systemLibrary("CMortiseMicroHTTPD", debian: "libmicrohttpd-dev"),
        systemLibrary("CMortisePostgres", debian: "libpq-dev"),

        // Tests
        .testTarget(name: "FIDO2Tests", dependencies: targets(core + ["MortiseFIDO2"])),
        .testTarget(
            name: "CoreTests",
            dependencies: targets(core + ["MortiseFactors", "MortiseFoundation", "MortiseTPM", "MortiseWire"])),
        .testTarget(name: "PluginTests", dependencies: targets(core + ["MortisePlugin"]), packageAccess: false),
        .testTarget(
            name: "HostTests",
            dependencies: targets(
                core + [
                    "MortiseWire", "MortiseTerminal", "MortiseFolders", "MortiseCLI", "MortiseAgent", "MortiseBus",
                    "MortiseDesktop",
                    "MortiseAuthority",
                ])),
        .testTarget(name: "PublicAPITests", dependencies: targets(core + ["MortiseFactors"]), packageAccess: false),
        fuzzing,
        .systemLibrary(name: "CMortiseEmbedded", path: "Tests/Fuzz/Embedded"),
    ]
)

func layer(_ name: String, in folder: String, _ dependencies: [String]) -> Target {
    .target(name: name, dependencies: targets(dependencies), path: "Sources/Core/\(folder)")
}

func targets(_ names: [String]) -> [Target.Dependency] { names.map { .target(name: $0) } }

func loadedAtFirstUse(_ name: String) -> Target {
    .target(name: name, dependencies: ["CMortiseLoader"], path: "Sources/CLibraries/\(name)")
}

func systemLibrary(_ name: String, debian: String) -> Target {
    .systemLibrary(name: name, path: "Sources/CLibraries/\(name)", providers: [.apt([debian])])
}
