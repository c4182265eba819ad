/// An operation on a vault, such as unlocking or recovery. It has no state of its own, and uses the engine's parts.
package protocol VaultOperation {
    var engine: UnlockEngine { get }
}

extension VaultOperation {
    package var registry: Registry { engine.registry }

    package var clock: any VaultClock { engine.headers.clock }

    package var devices: DeviceKeys { engine.headers.devices }

    package var headers: HeaderKeeper { engine.headers }

    package var lockState: LockState { engine.lockState }

    package var bindings: DeviceBindings { DeviceBindings(headers: headers) }

    package var eraser: Eraser { Eraser(headers: headers) }

    package var baselineTimer: BaselineTimer { BaselineTimer(headers: headers) }

    package var committer: DraftCommitter { DraftCommitter(engine: engine) }

    package var unlocker: Unlocker { Unlocker(engine: engine) }

    package var editor: FactorEditor { FactorEditor(engine: engine) }

    package var provisioner: Provisioner { Provisioner(engine: engine) }

    package var recovery: Recovery { Recovery(engine: engine) }

    package var rebinder: Rebinder { Rebinder(engine: engine) }

    package var statusReader: StatusReader { StatusReader(engine: engine) }

    /// A sentence for the person, followed by the host's own words for the remedy, if it has any.
    package func notice(_ text: String, _ remedy: Remedy?) -> String {
        guard let remedy, let hint = engine.hint else { return text }
        return "\(text) \(hint(remedy))"
    }

    package func report(_ event: VaultEvent) { headers.callbacks.report(event) }
}
