import MortiseSystem
import MortiseWire

extension Command {
    static let machine = [doctor, log, pluginNew, pluginCheck, adopt, vaults, vaultsAssign, agentStart, agentStop]

    static let doctor = Command(
        synopsis: "doctor", summary: "Check the agent, the vault and each factor, and say what to mend",
        details: "It changes nothing, and fails only if it finds a problem. Unlock first to have all data checked.",
        examples: ["mortise doctor"]
    ) { line in
        try show(findings: [Finding](encoded: Client(line).call(Request(.doctor))) + DesktopProgram.findings())
    }

    static let log = Command(
        synopsis: "log", summary: "Show what happened to the vault",
        details: """
            Unlocks with the ID of each factor, misses, and which program wrote or removed what, in UTC. No secret or label
            is logged. Names are logged encrypted, and are shown only while the vault is unlocked.
            """,
        examples: ["mortise log | tail"]
    ) { line in
        try Client(line).showLines(of: Request(.log), as: "events") { entry in
            let time = entry.prefix { $0 != " " }
            return JSON(["time": .string(String(time)), "message": .string(String(entry.dropFirst(time.count + 1)))])
        }
    }

    static let agentStart = Command(
        synopsis: "agent start", summary: "Start the personal agent if need be, and print the agent's socket",
        details: "Every command starts it by itself. This is for programs that speak to the agent directly.",
        examples: ["mortise agent start"]
    ) { line in
        let agent = try AgentLink()
        try Client(line).call(Request(.state), to: agent)
        try console.show(agent.layout.socket + "\n", json: ["socket": .string(agent.layout.socket)])
    }

    static let agentStop = Command(
        synopsis: "agent stop", summary: "Stop the personal agent, which locks the vault",
        details: "It returns once the agent is gone. The next command starts another.", examples: ["mortise agent stop"]
    ) { line in
        console.note(try AgentLink().stop() ? "The agent has stopped." : "No agent was running.")
    }

    /// Prints findings, and fails if any is a problem.
    static func show(findings: [Finding]) throws {
        let rows = findings.flatMap { [[$0.level.rawValue, $0.message]] + ($0.hint.map { [["", $0]] } ?? []) }
        let items = findings.map {
            JSON(["level": .string($0.level.rawValue), "message": .string($0.message), "hint": JSON($0.hint)])
        }
        try console.show(Table.text(rows), json: ["findings": .array(items)])
        let problems = findings.filter { $0.level == .problem }
        guard !problems.isEmpty else { return }
        throw MortiseError(.failed, "Found \(problems.count.counting("problem")).", advice: "What to do is under each.")
    }
}
