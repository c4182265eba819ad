import Glibc
import MortiseBus
import MortiseSystem

// The Secret portal's back end, which gives each sandboxed app a key of its own.
extension Call {
    private enum Response: UInt32 {
        case success, cancelled, failure
    }

    private static let portalKeyBytes = 64

    /// The portal has no prompt objects, so the reply waits for the person.
    func retrievePortalSecret() throws -> [BusValue]? {
        func results(_ response: Response) -> [BusValue] { [.number(response.rawValue), .properties([])] }
        do { try writePortalKey() } catch  where BusError(error).isLocked {
            try service.prompts.checkRoom(for: app)
            service.prompts.start(
                PendingPrompt(app: app, number: 0, sandbox: self[1].asText) { isUnlocked in
                    let response: Response =
                        !isUnlocked ? .cancelled : (try? writePortalKey()) == nil ? .failure : .success
                    try? service.bus.reply(to: message, with: results(response))
                })
            return nil
        }
        return results(.success)
    }

    private func writePortalKey() throws {
        guard let pipe = self[2].asDescriptor else { throw BusError.standard("InvalidArgs", "There is no descriptor.") }
        // A pipe that is full must not hold up other apps.
        _ = fcntl(pipe.number, F_SETFL, fcntl(pipe.number, F_GETFL) | O_NONBLOCK)
        let key = try portalKey(of: self[1].asText ?? "")
        try systemCall("give the app its key") { key.withExposedBytes { write(pipe.number, $0.start, $0.count) } }
    }

    /// It is stored as gnome-keyring stores it, so that it survives a move in either direction.
    private func portalKey(of appID: String) throws -> Secret {
        let vault = VaultItems(process: app.process)
        let name = AppItem.Attribute("app_id", appID)
        let schema = AppItem.Attribute("xdg:schema", "org.freedesktop.portal.Secret")
        // The oldest is the one that the app has been using.
        for place in try vault.search([name], in: nil).places.reversed() {
            guard try vault.item(place.id, withSecret: false).identity.isSubset(of: [name, schema]) else { continue }
            return try vault.item(place.id, withSecret: true).secret
        }
        let new = AppItem(
            in: try vault.collection(withAlias: "default") ?? AppItem.loginCollection,
            label: "Application key for \(appID)",
            attributes: [name, schema], secret: try randomSecret(count: Self.portalKeyBytes),
            contentType: "application/octet-stream", at: now)
        service.signal(
            "Created", of: .item(AppItemPlace(id: try vault.put(new, replacing: false).id, collection: new.collection)))
        return new.secret
    }
}
