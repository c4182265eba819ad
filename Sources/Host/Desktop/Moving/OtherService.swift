import Glibc
import MortiseBus
import MortiseSystem

/// Another program's Secret Service, as its client. That program shows its own prompts.
struct OtherService: Keyring {
    private let bus: Bus
    /// Its unique name, so that no program that takes its place meanwhile is mistaken for it.
    private let owner: String
    private let session: String
    private let cipher: TransferCipher

    init(named owner: String, on bus: Bus) throws {
        self.bus = bus
        self.owner = owner
        try bus.listen(for: "sender='\(owner)',interface='\(Interface.prompt.name)'")
        let exchange = try KeyExchange()
        let opened = try bus.ask(
            "OpenSession", of: Bus.Target(owner: owner, path: SecretNames.root, interface: Interface.service.name),
            with: [.text(TransferCipher.algorithm), .variant(.bytes(exchange.publicKey()))])
        cipher = try exchange.cipher(with: opened[0][0].asBytes ?? Secret(copying: []))
        session = opened[1].asText ?? ""
    }

    func collections() throws -> [(handle: String, label: String, isDefault: Bool)] {
        let standard = try ask("ReadAlias", .service, with: [.text("default")])[0].asText
        let temporary = [
            try? ask("ReadAlias", .service, with: [.text("session")])[0].asText,
            SecretObject.collection(AppItem.sessionCollection).path,
        ]
        let paths = try list("Collections", of: .service, at: SecretNames.root).filter { !temporary.contains($0) }
        for path in paths { try unlock([path]) }
        return try paths.map { ($0, try property("Label", of: .collection, at: $0).asText ?? "", $0 == standard) }
    }

    func makeCollection(labelled label: String, isDefault: Bool) throws -> String {
        let properties = BusValue.properties([("\(Interface.collection.name).Label", .text(label))])
        let reply = try ask("CreateCollection", .service, with: [properties, .text(isDefault ? "default" : "")])
        return try (complete(reply[1]) ?? reply[0]).asText ?? ""
    }

    func items(in collection: String) throws -> [KeyringItem<String>] {
        let paths = try list("Items", of: .collection, at: collection)
        // KeePassXC keeps each item locked until the person allows it.
        try unlock(paths)
        return try paths.map { path in
            let all = try ask("GetAll", .properties, at: path, with: [.text(Interface.item.name)])[0]
            var item = AppItem(
                in: 0, label: all["Label"].asText ?? "", attributes: all["Attributes"].asAttributes,
                at: Int64(clamping: all["Modified"].asLargeNumber ?? 0))
            item.created = Int64(clamping: all["Created"].asLargeNumber ?? 0)
            try cipher.decode(ask("GetSecret", .item, at: path, with: [.path(session)])[0], into: &item)
            return (path, item)
        }
    }

    /// It does not ask to replace, since gnome-keyring would then also replace an item that has more attributes.
    func add(_ item: AppItem, to collection: String) throws {
        let properties = BusValue.properties([
            ("\(Interface.item.name).Label", .text(item.label)),
            ("\(Interface.item.name).Attributes", BusValue(item.attributes)),
        ])
        let secret = try cipher.encode(item, for: session)
        try complete(ask("CreateItem", .collection, at: collection, with: [properties, secret, .flag(false)])[1])
    }

    func update(_ path: String, to new: AppItem, asFormerVersion: Bool) throws {
        guard !asFormerVersion else { return }
        try ask("SetSecret", .item, at: path, with: [cipher.encode(new, for: session)])
        try ask(
            "Set", .properties, at: path,
            with: [.text(Interface.item.name), .text("Label"), .variant(.text(new.label))])
    }

    private func unlock(_ paths: [String]) throws {
        if !paths.isEmpty { try complete(ask("Unlock", .service, with: [.paths(paths)])[1]) }
    }

    /// Runs a prompt, and returns its result. Nil if the path says that none is needed.
    @discardableResult
    private func complete(_ prompt: BusValue) throws -> BusValue? {
        guard let path = prompt.asText, path != "/" else { return nil }
        try ask("Prompt", .prompt, at: path, with: [.text("")])
        while true {
            switch try bus.receive() {
            case .message(let signal)
            where signal.path == path && signal.isSignal("Completed", of: Interface.prompt.name):
                guard signal.arguments[0].asFlag == false else {
                    throw MortiseError(
                        .cancelled, "The other keyring's prompt was cancelled, or could not be shown.",
                        advice: "Unlock that keyring, and run this again.")
                }
                return signal.arguments[1][0]
            case .nothing:
                var sources = [bus.source, pollfd(fd: STDIN_FILENO, events: 0, revents: 0)]
                let isQuiet = poll(&sources, 2, 1000) == 0
                // The command that started this has been interrupted.
                guard sources[1].revents == 0 else {
                    try ask("Dismiss", .prompt, at: path, with: [])
                    throw MortiseError(.cancelled, "Cancelled.")
                }
                if isQuiet, bus.owner(of: owner) == nil {
                    throw MortiseError(.failed, "The other keyring has ended.", remedy: .retry)
                }
            default: continue
            }
        }
    }

    /// A list that cannot be read must not pass for an empty one.
    private func list(_ name: String, of interface: Interface, at path: String) throws -> [String] {
        let value = try property(name, of: interface, at: path)
        guard value.signature == "ao" else {
            throw MortiseError(.failed, "The other keyring's \(name) cannot be read.")
        }
        return value.asPaths
    }

    private func property(_ name: String, of interface: Interface, at path: String) throws -> BusValue {
        try ask("Get", .properties, at: path, with: [.text(interface.name), .text(name)])[0][0]
    }

    @discardableResult
    private func ask(
        _ method: String, _ interface: Interface, at path: String = SecretNames.root, with arguments: [BusValue]
    )
        throws -> BusValue
    {
        try bus.ask(
            method, of: Bus.Target(owner: owner, path: path, interface: interface.name), with: arguments,
            within: Limits.Wait.client)
    }
}
