import MortiseBase
import Testing

@testable import MortiseDesktop

@Suite struct DesktopTests {
    private func item(_ secret: String, label: String = "", _ attributes: [String: String]) -> AppItem {
        AppItem(
            in: 1, label: label, attributes: Set(attributes.map { AppItem.Attribute($0, $1) }),
            secret: Secret(copying: secret.utf8), at: 0)
    }

    private func differences(_ source: [AppItem], _ present: [AppItem]) -> [Int?] {
        KeyringCopy.differences(
            from: source.map { (handle: (), item: $0) }, to: present.enumerated().map { (handle: $0, item: $1) }
        ).map(\.twin?.handle)
    }

    @Test func aCopyMatchesEachItemOnce() {
        let first = item("first", ["user": "alice"])
        let second = item("second", ["user": "alice"])
        #expect(differences([first, second], [second, first]).isEmpty)
        #expect(differences([first, first], [first]) == [nil])
        #expect(differences([second, first], [first]) == [nil])
        #expect(differences([second], [first]) == [0])
        #expect(differences([first], [item("first", ["user": "alice", "host": "one"])]) == [nil])
    }

    @Test func itemsWithNoAttributesAreToldApartByTheirLabels() {
        #expect(differences([item("new", label: "Bank", [:])], [item("old", label: "Mail", [:])]) == [nil])
        #expect(differences([item("new", label: "Mail", [:])], [item("old", label: "Mail", [:])]) == [0])
    }

    @Test func theSchemaThatGnomeKeyringAddsMakesNoOtherItem() {
        let marked = item("same", ["user": "alice", "xdg:schema": "org.freedesktop.Secret.Generic"])
        #expect(differences([item("same", ["user": "alice"])], [marked]).isEmpty)
    }

    @Test(arguments: [
        SecretObject.service, .portal, .collection(1), .collection(-1), .collection(77), .session(3), .prompt(4),
        .item(AppItemPlace(id: 9, collection: 1)), .item(AppItemPlace(id: 9, collection: -1)),
    ])
    func anObjectIsFoundAtItsPath(object: SecretObject) {
        #expect(SecretObject(path: object.path) { _ in nil } == object)
    }

    @Test(arguments: [
        "s", "/collection/0", "/collection/1", "/collection/login/x", "/collection/login/1/2", "/aliases/none",
    ])
    func otherPathsNameNothing(ending: String) {
        #expect(SecretObject(path: SecretNames.root + ending) { _ in nil } == nil)
    }

    @Test func textForPinentryStaysOneCommandOfWholeCharacters() {
        #expect(Assuan.escaped("100%\r\nGETPIN") == "100%25%0D%0AGETPIN")
        #expect(Assuan.escaped(String(repeating: "é%", count: 400)) == String(repeating: "é%25", count: 192) + "…")
    }
}
