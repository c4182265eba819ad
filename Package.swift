// swift-tools-version: 6.2
import PackageDescription

// Loading shared libraries would take longer than all the rest of a `get`, so the Makefile asks for a static command.
// It is not the default because such a program cannot start with a run path, which only a flag to SwiftPM leaves out.
let staticCommand: [LinkerSetting] =
    Context.environment["MORTISE_STATIC_COMMAND"] == nil
    ? [] : [.unsafeFlags(["-static-executable", "-use-ld=lld", "-Xclang-linker", "-static-pie"])]

// One folder is a quick test or, for `make fuzz`, a libFuzzer program. It imports internals, which no release build can.
let fuzzed: [Target.Dependency] = [
    "MortiseCore", "MortiseFactors", "MortiseHTTP", "MortiseImport", "MortisePlugin", "MortiseWire",
]
let fuzzing: Target =
    Context.environment["MORTISE_FUZZER"] == nil
    ? .testTarget(name: "FuzzTests", dependencies: fuzzed, path: "Tests/Fuzz", exclude: ["run"])
    : .executableTarget(name: "Fuzzer", dependencies: fuzzed, path: "Tests/Fuzz", exclude: ["run", "SeedTests.swift"])

let package = Package(
    name: "Mortise",
    products: [
        .library(name: "MortiseCore", targets: ["MortiseCore"]),
        .library(name: "MortiseFactors", targets: ["MortiseFactors"]),
        .library(name: "MortiseFIDO2", targets: ["MortiseFIDO2"]),
        .library(name: "MortisePlugin", targets: ["MortisePlugin"]),
        .library(name: "MortiseTPM", targets: ["MortiseTPM"]),
        .executable(name: "mortise", targets: ["MortiseCLI"]),
        .executable(name: "mortised", targets: ["MortiseAgent"]),
        .executable(name: "mortise-authority", targets: ["MortiseAuthority"]),
    ],
    targets: [
        // Core
        .target(name: "MortiseBase", dependencies: ["CLinux"], path: "Sources/Core/Base"),
        .target(
            name: "MortiseCore",
            dependencies: ["MortiseBase", "CSodium", "CSQLite", "CUTF8Proc", "CCrypto", "CPSL", "CXXHash", "CPCRE2"],
            path: "Sources/Core", exclude: ["Base"]),

        // Factors. Without package access, they see no more of Core than a stranger's factor does.
        .target(
            name: "MortiseFactors", dependencies: ["MortiseCore", "CSodium"], path: "Sources/Factors",
            exclude: ["FIDO2", "Plugin", "PythonPlugin", "Age", "PKCS11", "WebAuthn"], packageAccess: false),
        .target(
            name: "MortiseFIDO2", dependencies: ["MortiseCore", "CFido2"], path: "Sources/Factors/FIDO2",
            packageAccess: false),
        .target(
            name: "MortisePlugin", dependencies: ["MortiseCore", "CLinux", "CSodium", "CSpawn"],
            path: "Sources/Factors/Plugin",
            packageAccess: false),

        // Host
        .target(name: "MortiseTPM", dependencies: ["MortiseCore", "CSodium", "CTSS"], path: "Sources/Host/TPM"),
        .target(name: "MortiseImport", dependencies: ["MortiseBase", "CSodium"], path: "Sources/Host/Import"),
        .target(name: "MortiseWire", dependencies: ["MortiseBase", "CLinux"], path: "Sources/Host/Wire"),
        .target(name: "MortiseHTTP", dependencies: ["MortiseBase", "CCurl"], path: "Sources/Host/HTTP"),
        .target(name: "MortiseClipboard", dependencies: ["MortiseWire", "CXCB"], path: "Sources/Host/Clipboard"),
        .target(name: "MortiseTerminal", dependencies: ["MortiseWire"], path: "Sources/Host/Terminal"),
        .executableTarget(
            name: "MortiseCLI", dependencies: ["MortiseWire", "MortiseTerminal"], path: "Sources/Host/CLI",
            linkerSettings: staticCommand),
        .executableTarget(
            name: "MortiseAgent",
            dependencies: [
                "MortiseCore", "MortiseFactors", "MortiseFIDO2", "MortisePlugin", "MortiseTPM", "MortiseWire",
                "MortiseClipboard", "MortiseImport", "MortiseHTTP", "CBus", "CCrypt", "CSpawn", "CUTF8Proc", "CWipingAllocator",
            ],
            path: "Sources/Host/Agent"),
        .executableTarget(
            name: "MortiseAuthority",
            dependencies: [
                "MortiseCore", "MortiseHTTP", "MortiseImport", "MortiseTerminal", "MortiseWire", "CJOSE",
                "CMicroHTTPD", "CPostgres", "CSodium", "CSQLite", "CWipingAllocator",
            ],
            path: "Sources/Host/Authority"),

        // C
        .target(name: "CBus", path: "Sources/CLibraries/CBus"),
        .target(name: "CCurl", path: "Sources/CLibraries/CCurl"),
        .target(name: "CLinux", path: "Sources/CLibraries/CLinux"),
        .target(name: "CPCRE2", path: "Sources/CLibraries/CPCRE2"),
        .target(name: "CPSL", path: "Sources/CLibraries/CPSL"),
        .target(name: "CXCB", path: "Sources/CLibraries/CXCB"),
        .target(name: "CSpawn", path: "Sources/CLibraries/CSpawn"),
        .target(name: "CTSS", path: "Sources/CLibraries/CTSS"),
        .target(name: "CWipingAllocator", path: "Sources/CLibraries/CWipingAllocator"),
        systemLibrary("CCrypt", debian: "libcrypt-dev"),
        systemLibrary("CSodium", debian: "libsodium-dev"),
        systemLibrary("CCrypto", debian: "libssl-dev"),
        systemLibrary("CSQLite", debian: "libsqlite3-dev"),
        systemLibrary("CUTF8Proc", debian: "libutf8proc-dev"),
        systemLibrary("CXXHash", debian: "libxxhash-dev"),
        systemLibrary("CFido2", debian: "libfido2-dev"),
        systemLibrary("CJOSE", debian: "libcjose-dev"),
        systemLibrary("CMicroHTTPD", debian: "libmicrohttpd-dev"),
        systemLibrary("CPostgres", debian: "libpq-dev"),

        // Tests
        .testTarget(name: "FIDO2Tests", dependencies: ["MortiseFIDO2", "MortiseCore"]),
        .testTarget(name: "CoreTests", dependencies: ["MortiseCore", "MortiseFactors", "MortiseTPM"]),
        .testTarget(name: "PluginTests", dependencies: ["MortiseCore", "MortisePlugin"], packageAccess: false),
        fuzzing,
    ]
)

func systemLibrary(_ name: String, debian: String) -> Target {
    .systemLibrary(name: name, path: "Sources/CLibraries/\(name)", providers: [.apt([debian])])
}
