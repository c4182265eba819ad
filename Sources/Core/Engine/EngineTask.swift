/// One of the things that can be done with a vault. It has no state of its own, and works through the engine's parts.
package protocol EngineTask {
    var engine: UnlockEngine { get }
}

extension EngineTask {
    package var registry: Registry { engine.registry }

    package var clock: any VaultClock { engine.headers.clock }

    package var devices: DeviceKeys { engine.headers.devices }

    package var headers: HeaderKeeper { engine.headers }

    package var lockState: LockState { engine.lockState }

    package var bindings: DeviceBindings { DeviceBindings(headers: headers) }

    package var eraser: Eraser { Eraser(headers: headers) }

    package var committer: DraftCommitter { DraftCommitter(engine: engine) }

    package var unlocker: Unlocker { Unlocker(engine: engine) }

    package var editor: FactorEditor { FactorEditor(engine: engine) }

    package var provisioner: Provisioner { Provisioner(engine: engine) }

    package var recovery: Recovery { Recovery(engine: engine) }

    package var rebinder: Rebinder { Rebinder(engine: engine) }

    package var statusReader: StatusReader { StatusReader(engine: engine) }

    package func report(_ event: VaultEvent) { headers.callbacks.report(event) }
}
