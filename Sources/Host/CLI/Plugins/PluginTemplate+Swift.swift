extension PluginTemplate {
    static func swift(_ name: String, dependency: (declaration: String, name: String)) -> [File] {
        // The suffix keeps a name such as "string" or "secret" from hiding another type.
        let type = name.split(separator: "-").map { $0.prefix(1).uppercased() + $0.dropFirst() }.joined() + "Device"
        return [
            ("Package.swift", manifest(name, type, dependency)),
            ("Sources/\(type)Factor/\(type).swift", factor(name, type)),
            ("Sources/Plugin/main.swift", "import MortisePlugin\nimport \(type)Factor\n\nserve(\(type)())"),
            ("Tests/FactorTests/FactorTests.swift", swiftTest(type)),
        ]
    }

    private static func manifest(_ name: String, _ type: String, _ dependency: (declaration: String, name: String))
        -> String
    {
        """
        // swift-tools-version: 6.2
        import PackageDescription

        let engine = Target.Dependency.product(name: "MortiseEngine", package: \(dependency.name.debugDescription))
        let plugin = Target.Dependency.product(name: "MortisePlugin", package: \(dependency.name.debugDescription))

        // Build the plugin with: swift build -c release --static-swift-stdlib
        let package = Package(
            name: "\(name)",
            products: [
                .library(name: "\(type)Factor", targets: ["\(type)Factor"]),
                .executable(name: "mortise-factor-\(name)", targets: ["Plugin"]),
            ],
            dependencies: [.package(\(dependency.declaration))],
            targets: [
                .target(name: "\(type)Factor", dependencies: [engine]),
                .executableTarget(name: "Plugin", dependencies: ["\(type)Factor", plugin]),
                .testTarget(name: "FactorTests", dependencies: ["\(type)Factor", plugin]),
            ]
        )
        """
    }

    private static func factor(_ name: String, _ type: String) -> String {
        """
        import Glibc
        import MortiseEngine

        /// A Mortise factor. A file of 32 random bytes stands in for your device: replace `respond` first.
        public struct \(type): Factor {
            public let kind: Kind = "\(name)"
            public let strength = Strength.strong
            /// Make it true once your device needs a touch, a PIN or an approval.
            public let needsPerson = false

            public init() {}

            /// A state is a random challenge, and then the device's path.
            public func enroll(_ request: EnrollmentRequest) throws -> (secret: Secret, state: [UInt8]) {
                try request.refuseOptions(except: ["device"])
                guard let device = request.options["device"], device.hasPrefix("/") else {
                    throw FactorError(.badInput, "The option device must be the device's whole path.")
                }
                guard !request.existingStates.map(path).contains(device) else {
                    throw FactorError(.unsuitable, "That device is enrolled already.")
                }
                let state = Secret.random(count: 32).withExposedBytes { Array($0) } + device.utf8
                return (try derive(state: state, asking: request.conversation), state)
            }

            public func derive(state: [UInt8], asking: any Conversation) throws -> Secret {
                try respond(at: path(in: state), to: Array(state.prefix(32)))
            }

            public func probe(state: [UInt8]) throws {
                guard access(path(in: state), R_OK) == 0 else { throw FactorError(.absent, "The device is not here.") }
            }

            /// The device's answer to a challenge: 32 bytes or more, the same each time, and not to be guessed.
            private func respond(at device: String, to challenge: [UInt8]) throws -> Secret {
                let file = open(device, O_RDONLY | O_CLOEXEC)
                defer { close(file) }
                return try Secret(capacity: 32) { secret throws(FactorError) in
                    guard read(file, secret.baseAddress, 32) == 32 else {
                        throw FactorError(.absent, "The device is not here.", advice: "Plug it in.")
                    }
                    // This only makes each enrolment's secret differ. A real device would compute an HMAC.
                    for (index, byte) in challenge.enumerated() { secret[index] ^= byte }
                    return secret.count
                }
            }

            private func path(in state: [UInt8]) -> String { String(decoding: state.dropFirst(32), as: UTF8.self) }
        }
        """
    }

    private static func swiftTest(_ type: String) -> String {
        #"""
        import Foundation
        import MortiseEngine
        import MortisePlugin
        import Testing
        import \#(type)Factor

        @Test func itPassesTheConformanceKit() throws {
            let device = FileManager.default.temporaryDirectory.appending(path: UUID().uuidString)
            try Data((0..<32).map { _ in UInt8.random(in: 0...255) }).write(to: device)
            defer { try? FileManager.default.removeItem(at: device) }

            let findings = try Conformance(options: ["device": device.path], asking: Tester()).check(\#(type)())
            #expect(findings.contains { $0.check == "no hang" })
            for finding in findings {
                #expect(finding.verdict != .failed, "\(finding.check): \(finding.message) \(finding.mend ?? "")")
            }
        }

        /// Answers the factor's prompts. It has none yet.
        private struct Tester: Conversation {
            let isInteractive = false

            func ask(_ prompt: Prompt) throws -> Secret { throw MortiseError(.inputNeeded, "No answer for \(prompt.text).") }
            func say(_ text: String) {}
            func handOver(_ secret: Secret, named name: String) {}
        }
        """#
    }
}
