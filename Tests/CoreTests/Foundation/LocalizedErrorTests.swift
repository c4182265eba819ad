import Foundation
import MortiseEngine
import Testing

@Test func anErrorsLocalizedDescriptionIsItsMessage() {
    let errors: [any Error] = [MortiseError(.failed, "The disk failed."), FactorError(.absent, "No key is here.")]
    #expect(errors.map(\.localizedDescription) == ["The disk failed.", "No key is here."])
}
