// swift-tools-version: 6.2
import PackageDescription

let package = Package(
    name: "Ledger",
    products: [.executable(name: "ledger", targets: ["Ledger"])],
    dependencies: [.package(name: "Mortise", path: "../..")],
    targets: [
        .systemLibrary(name: "SQLCipher", providers: [.apt(["libsqlcipher-dev"])]),
        .executableTarget(
            name: "Ledger",
            dependencies: [
                "SQLCipher", .product(name: "MortiseEngine", package: "Mortise"),
                .product(name: "MortiseFactors", package: "Mortise"),
                .product(name: "MortiseFIDO2", package: "Mortise"),
            ]),
    ]
)
