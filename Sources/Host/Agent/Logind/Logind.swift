import Glibc
import MortiseCore

/// Hears from logind, over one connection, that a screen was locked, that the machine is about to sleep, or that a
/// personal agent's user has logged out.
///
/// At most one question about sessions is open at a time, since the bus limits how many may be.
final class Logind {
    private enum Question {
        case owner, inhibitor, sessions
        case sessionsForSurvey, sessionState
        case lockedHint(of: uid_t)
    }

    private static let name = "org.freedesktop.login1"
    private static let path = "/org/freedesktop/login1"
    private static let manager = "\(name).Manager"
    private static let session = "\(name).Session"
    private static let properties = "org.freedesktop.DBus.Properties"
    /// Anyone can send this connection messages, and a flood of them must not keep the agent from its clients.
    private static let messagesAtOnce = 64

    private let bus: Bus
    private let agent: Agent
    /// Nil in the system agent, which PAM tells of logouts.
    private let presence: Presence?
    /// logind's unique name on the bus, while it is there.
    private var owner: String?
    private var questions: [UInt64: Question] = [:]
    /// Sleep waits, for a few seconds at most, until this is closed.
    private var inhibitor: Descriptor?
    private var isSleepNear = false
    /// The paths of locked sessions, whose users are still to be found.
    private var locked: (unasked: Set<String>, asked: Set<String>) = ([], [])
    /// Users whose screens may have been locked while nobody was listening, and then their sessions.
    private var missed: (users: Set<uid_t>, sessions: [(uid: uid_t, path: String)]) = ([], [])

    /// Whether the bus has answered at all.
    private(set) var isEstablished = false

    init(bus: Bus, agent: Agent, presence: Presence?) throws {
        self.bus = bus
        self.agent = agent
        self.presence = presence
        let fromLogind = "sender='\(Self.name)',interface="
        let comings = (presence == nil ? [] : ["SessionNew", "SessionRemoved", "UserRemoved"]).map {
            "\(fromLogind)'\(Self.manager)',member='\($0)'"
        }
        for rule in comings + [
            "sender='\(Bus.daemon.owner)',member='NameOwnerChanged',arg0='\(Self.name)'",
            "\(fromLogind)'\(Self.manager)',member='PrepareForSleep'",
            "\(fromLogind)'\(Self.session)',member='Lock'",
            "\(fromLogind)'\(Self.properties)',member='PropertiesChanged',arg0='\(Self.session)'",
        ] {
            try bus.call("AddMatch", of: Bus.daemon, with: ["type='signal',\(rule)"])
        }
        questions[try bus.call("GetNameOwner", of: Bus.daemon, with: [Self.name])] = .owner
    }

    var source: pollfd { bus.source }

    /// Acts on what has arrived. True if there may be more. Throws once the connection is lost.
    func attend() throws -> Bool {
        for _ in 0..<Self.messagesAtOnce {
            switch try bus.receive() {
            case .nothing: return false
            case .other: continue
            case .message(let message): try handle(message)
            }
        }
        return true
    }

    func checkForLogout() throws {
        presence?.isSurveyDue = true
        try askAboutSessions()
    }

    private func handle(_ message: Bus.Message) throws {
        // The rules above only select among broadcasts. A signal that is sent straight here passes them all by.
        let isFromBus = message.sender == Bus.daemon.owner
        guard isFromBus || owner != nil && message.sender == owner else { return }
        if let call = message.answeredCall {
            isEstablished = true
            if let question = questions.removeValue(forKey: call) { try hear(message, answering: question) }
        } else if isFromBus {
            if message.isSignal("NameOwnerChanged", of: Bus.daemon.interface), message.text() == Self.name,
                message.text() != nil, let new = message.text()
            {
                try meet(new.isEmpty ? nil : new)
            }
        } else {
            try hear(signal: message)
        }
        try askAboutSessions()
    }

    private func hear(signal: Bus.Message) throws {
        if signal.isSignal("PrepareForSleep", of: Self.manager), let isStarting = signal.flag() {
            isSleepNear = isStarting
            if isStarting {
                // A request that is cut short may hold a secret until it has unwound, so it keeps sleep waiting too.
                for userState in agent.everyUserState { userState.lock(keepingOpen: inhibitor) }
                inhibitor = nil
            } else {
                for userState in agent.everyUserState { userState.checkIns.noticeResume() }
                // That also locks whatever was unlocked between the notice and the sleep.
                agent.attendToTimers()
                try inhibit()
            }
        } else if let path = signal.path, signal.isSignal("Lock", of: Self.session) || Self.setsLockedHint(signal) {
            locked.unasked.insert(path)
        } else if let presence {
            presence.isSurveyDue = true
            if signal.isSignal("UserRemoved", of: Self.manager), signal.number() == presence.uid {
                lockVaults(of: presence.uid)
            }
        }
    }

    private static func setsLockedHint(_ signal: Bus.Message) -> Bool {
        guard signal.isSignal("PropertiesChanged", of: properties), signal.text() == session else { return false }
        let changes = signal.items(of: "{sv}") { signal.text().map { (name: $0, value: signal.flagInVariant()) } }
        return changes?.contains { $0 == ("LockedHint", true) } == true
    }

    private func hear(_ reply: Bus.Message, answering question: Question) throws {
        switch question {
        case .owner:
            if !reply.isError { try meet(reply.text()) }
        case .inhibitor:
            guard !isSleepNear else { return }
            inhibitor = reply.descriptor(named: "the sleep inhibitor")
            if inhibitor == nil { warn("logind will not delay sleep, so a vault may lock only as the machine wakes.") }
        case .lockedHint(let uid):
            if reply.flagInVariant() == true { lockVaults(of: uid) }
        case .sessionsForSurvey:
            guard let presence, let own = Self.sessions(in: reply)?.filter({ $0.uid == presence.uid }) else { return }
            if presence.survey(own.map(\.path)) { lockVaults(of: presence.uid) }
        case .sessionState:
            let all = reply.items(of: "{sv}") { reply.text().map { (name: $0, value: reply.textInVariant()) } }
            func value(_ name: String) -> String? { all?.first { $0.name == name }?.value }
            if let presence, presence.hear(state: value("State"), class: value("Class")) {
                lockVaults(of: presence.uid)
            }
        case .sessions:
            let sessions = Self.sessions(in: reply)
            // A session that is gone locks nothing. Otherwise a user could end one to lock everybody's vault.
            for session in sessions ?? [] {
                if locked.asked.contains(session.path) { lockVaults(of: session.uid) }
                if missed.users.contains(session.uid) { missed.sessions.append(session) }
            }
            // If logind went away before it could answer, its successor is asked.
            if sessions != nil { locked.asked = [] }
            missed.users = []
        }
    }

    private static func sessions(in reply: Bus.Message) -> [(uid: uid_t, path: String)]? {
        reply.items(of: "(susso)") {
            guard reply.text() != nil, let uid = reply.number(), reply.text() != nil, reply.text() != nil else {
                return nil
            }
            return reply.objectPath().map { (uid, $0) }
        }
    }

    /// Starts afresh with a logind that has come, or without one that has gone.
    private func meet(_ new: String?) throws {
        guard new != owner else { return }
        owner = new
        isSleepNear = false
        inhibitor = nil
        questions = [:]
        presence?.isSurveyDue = true
        locked = (locked.unasked.union(locked.asked), [])
        missed = (Set(agent.everyUserState.filter { $0.openedVault?.lockState.isUnlocked == true }.map(\.uid)), [])
        try inhibit()
    }

    private func inhibit() throws {
        try ask(.inhibitor, "Inhibit", with: ["sleep", "Mortise", "Locking vaults", "delay"])
    }

    private func askAboutSessions() throws {
        guard owner != nil, questions.values.allSatisfy({ if case .inhibitor = $0 { true } else { false } }) else {
            return
        }
        if !locked.unasked.isEmpty || !missed.users.isEmpty {
            locked = ([], locked.unasked)
            try ask(.sessions, "ListSessions")
        } else if let (uid, path) = missed.sessions.popLast() {
            try ask(.lockedHint(of: uid), "Get", at: path, of: Self.properties, with: [Self.session, "LockedHint"])
        } else if let presence, presence.isSurveyDue {
            presence.isSurveyDue = false
            try ask(.sessionsForSurvey, "ListSessions")
        } else if let path = presence?.unasked.last {
            try ask(.sessionState, "GetAll", at: path, of: Self.properties, with: [Self.session])
        }
    }

    private func ask(
        _ question: Question, _ method: String, at path: String = path, of interface: String = manager,
        with arguments: [String] = []
    ) throws {
        guard let owner else { return }
        let target = Bus.Target(owner: owner, path: path, interface: interface)
        questions[try bus.call(method, of: target, with: arguments)] = question
    }

    private func lockVaults(of uid: uid_t) {
        for userState in agent.everyUserState where userState.uid == uid { userState.lock() }
    }
}
