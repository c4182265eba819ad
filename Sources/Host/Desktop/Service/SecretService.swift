import Glibc
import MortiseBus
import MortiseSystem
import MortiseWire

/// One app on the bus. All of this goes when it disconnects.
final class App {
    let name: String
    var sessions: [Int: TransferCipher] = [:]
    /// The prompts that it has been given, and has not started.
    var prompts: [Int: PendingPrompt] = [:]
    /// Until which uptime it gets no prompt, after the person has cancelled one, by ``PendingPrompt/sandbox``.
    var rests: [String?: Duration] = [:]
    private unowned let bus: Bus
    private(set) lazy var process = bus.process(of: name)

    init(name: String, on bus: Bus) {
        self.name = name
        self.bus = bus
    }
}

/// Answers calls, and holds what outlasts one: the apps, the session collection and the prompts.
final class SecretService {
    /// How many items that were described while locked are described again after the unlock.
    private static let mostRedescribed = 4096

    let bus: Bus
    let sessionItems = SessionItems()
    let prompts = PromptQueue()
    var sessionCount = 0
    private var apps: [String: App] = [:]
    private var lastNumber = 0
    private var describedWhileLocked = Set<SecretObject>()

    init(bus: Bus) { self.bus = bus }

    func answer(_ message: BusMessage) {
        do {
            if let results = try dispatch(message) { try bus.reply(to: message, with: results) }
        } catch { try? bus.reply(to: message, with: BusError(error)) }
    }

    func forget(client name: String) {
        guard let app = apps.removeValue(forKey: name) else { return }
        sessionCount -= app.sessions.count
        // Each may hold its call, and so the app.
        app.prompts = [:]
        prompts.withdraw { $0.app === app }
    }

    /// For a session's or a prompt's path.
    func newNumber() -> Int {
        lastNumber += 1
        return lastNumber
    }

    func object(at path: String) throws -> SecretObject? {
        try SecretObject(path: path, resolve: collection(withAlias:))
    }

    func collection(withAlias alias: String) throws -> Int64? {
        try alias == "session" ? AppItem.sessionCollection : VaultItems().collection(withAlias: alias)
    }

    func store(of object: SecretObject, for app: App? = nil) -> any ItemStore {
        object.isInSessionCollection ? sessionItems : VaultItems(process: app?.process)
    }

    /// Call this when ``PromptQueue/unlocking`` is readable.
    func readUnlockReply() {
        guard let isUnlocked = prompts.readReply() else { return }
        // Apps use what they have cached of an item as soon as their prompt completes.
        if isUnlocked { redescribeItems() }
        prompts.complete(isUnlocked: isUnlocked)
    }

    /// Tells apps that the vault's collections have opened or locked.
    func announce(isOpen: Bool) {
        if isOpen { redescribeItems() }
        let listed = try? AppSearchResult(
            encoded: AgentClient(mayStart: false).call(Request(.searchApps, [.collection: "\(AppItem.noCollection)"])))
        for id in Set((listed?.places.map(\.id) ?? []) + [AppItem.loginCollection]) {
            let properties = isOpen ? try? ObjectProperties(of: .collection(id), in: self).all(except: "Items") : nil
            signalChange(of: .collection(id), to: properties ?? [("Locked", .flag(!isOpen))])
        }
    }

    func noteDescribedWhileLocked(_ object: SecretObject) {
        if describedWhileLocked.count < Self.mostRedescribed { describedWhileLocked.insert(object) }
    }

    /// Sends `ItemCreated`, `CollectionDeleted` and the like, from the object's parent.
    func signal(_ event: String, of object: SecretObject) {
        var parent = SecretObject.service
        if case .item(let place) = object { parent = .collection(place.collection) }
        let noun = parent == .service ? "Collection" : "Item"
        try? bus.signal(
            noun + event, of: Interface.own(of: parent)?.name ?? "", at: parent.path, with: [.path(object.path)])
    }

    /// Any program on the bus can listen to this, as it could ask for the same properties.
    func signalChange(of object: SecretObject, to properties: [(name: String, value: BusValue)]) {
        try? bus.signal(
            "PropertiesChanged", of: Bus.properties, at: object.path,
            with: [.text(Interface.own(of: object)?.name ?? ""), .properties(properties), .array("s", [])])
        if object != .service { signal("Changed", of: object) }
    }

    private func redescribeItems() {
        for item in exchange(&describedWhileLocked, with: []) {
            if let properties = try? ObjectProperties(of: item, in: self).all() {
                signalChange(of: item, to: properties)
            }
        }
    }

    private func dispatch(_ message: BusMessage) throws -> [BusValue]? {
        guard let sender = message.sender, let object = try object(at: message.path ?? "") else {
            throw message.path?.hasPrefix(SecretNames.root) == true
                ? BusError.noSuchObject : .standard("UnknownObject", "There is no such object.")
        }
        let interfaces = Interface.all(of: object).filter { message.interface ?? $0.name == $0.name }
        guard let method = interfaces.flatMap(\.methods).first(where: { $0.name == message.member }) else {
            throw BusError.standard("UnknownMethod", "The object has no such method.")
        }
        guard message.signature == method.signature else {
            throw BusError.standard("InvalidArgs", "\(method.name) takes the arguments \(method.signature.quoted).")
        }
        guard case .structure = message.arguments else {
            throw BusError.standard(
                "LimitsExceeded", "A call holds up to \(Limits.busBytes >> 20) MiB, and no Unicode noncharacter.")
        }
        let app = apps[sender] ?? App(name: sender, on: bus)
        apps[sender] = app
        return try method.run(Call(service: self, message: message, app: app, object: object))
    }
}

/// One method call, whose arguments have the method's signature.
struct Call {
    let service: SecretService
    let message: BusMessage
    let app: App
    let object: SecretObject

    subscript(index: Int) -> BusValue { message.arguments[index] }

    /// Where the called item or collection is kept.
    var store: any ItemStore { service.store(of: object, for: app) }

    var id: Int64 { object.place?.id ?? 0 }
}

extension ItemStore {
    /// An item or a collection. Throws unless it is where its path says.
    func item(at object: SecretObject, withSecret: Bool = false) throws -> AppItem {
        guard let place = object.place, place.id > 0 || place.collection == AppItem.noCollection,
            case let item = try item(place.id, withSecret: withSecret), item.collection == place.collection
        else { throw BusError.noSuchObject }
        return item
    }
}
