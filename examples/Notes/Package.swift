// swift-tools-version: 6.2
import PackageDescription

let package = Package(
    name: "Notes",
    products: [
        .library(name: "Stick", targets: ["Stick"]),
        .executable(name: "notes", targets: ["NotesApp"]),
        .executable(name: "team-notes", targets: ["TeamNotes"]),
        .executable(name: "mortise-factor-stick", targets: ["StickPlugin"]),
    ],
    // Without `name`, SwiftPM would call the dependency after its folder.
    dependencies: [.package(name: "Mortise", path: "../..")],
    targets: [
        .target(name: "Stick", dependencies: [.product(name: "MortiseEngine", package: "Mortise")]),
        .executableTarget(
            name: "TeamNotes",
            dependencies: ["MortiseCore", "MortiseFactors", "MortiseHTTP"].map {
                .product(name: $0, package: "Mortise")
            }),
        .executableTarget(
            name: "NotesApp",
            dependencies: [
                "Stick",
                .product(name: "MortiseCore", package: "Mortise"),
                .product(name: "MortiseFactors", package: "Mortise"),
            ]),
        .executableTarget(
            name: "StickPlugin", dependencies: ["Stick", .product(name: "MortisePlugin", package: "Mortise")]),
        .testTarget(name: "StickTests", dependencies: ["Stick", .product(name: "MortisePlugin", package: "Mortise")]),
    ]
)
