import Foundation
import MortiseEngine
import MortisePlugin
import Stick
import Testing

@Test func theStickConforms() throws {
    let folder = URL.temporaryDirectory.appending(path: UUID().uuidString)
    try FileManager.default.createDirectory(at: folder, withIntermediateDirectories: false)
    defer { try? FileManager.default.removeItem(at: folder) }

    let kit = Conformance(options: ["folder": folder.path], asking: Nobody())
    for finding in try kit.check(Stick()) {
        #expect(finding.verdict != .failed, "\(finding.check): \(finding.message) \(finding.mend ?? "")")
    }
}

/// The stick has no prompts. For a factor that has, `ask` would give the right answers.
private struct Nobody: Conversation {
    func say(_ text: String) {}
    func ask(_ prompt: Prompt) throws -> Secret { throw MortiseError(.inputNeeded, "Nobody is here.") }
    func handOver(_ secret: Secret, named name: String) throws { throw MortiseError(.inputNeeded, "Nobody is here.") }
}
