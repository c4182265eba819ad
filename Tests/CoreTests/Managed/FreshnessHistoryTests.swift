import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseMembership
@testable import MortiseStore

/// A machine whose owner may do anything but become root, beside a plain account of what really happened.
private struct History {
    static let limit = 10 * day

    let hasTPM: Bool
    let isHonest: Bool
    private(set) var window: OfflineWindow
    private var saved: (clocks: [UInt8], lapse: Freshness.ClockFault?)
    private var wall = 1_800_000_000
    private var uptime = 500
    private var boot = 0
    /// Seconds since the check-in: in all, with the power on, and with it on but lost to a power cut.
    private(set) var passed = 0
    private(set) var powered = 0
    private(set) var unsaved = 0
    private var poweredAtSave = 0
    /// The highest wall time that was seen, and the highest that was saved.
    private var highest = 1_800_000_000
    private var highestSaved = 1_800_000_000

    init(hasTPM: Bool, isHonest: Bool) {
        self.hasTPM = hasTPM
        self.isHonest = isHonest
        let start = ClockReading(wallTime: .seconds(1_800_000_000), uptime: .seconds(500), bootID: "0")
        let freshness = Freshness(checkedInAt: start, powered: hasTPM ? .zero : nil)
        window = OfflineWindow(freshness: freshness, length: .seconds(Self.limit), signInAfter: nil)
        saved = (ByteWriter.bytes(freshness.writeClocks), freshness.lapse)
    }

    var isFresh: Bool { window.staleness == nil }

    var wallIsInRange: Bool { wall >= highest - 300 && wall - 1_800_000_000 < Self.limit }

    mutating func step(_ random: inout SeededRandom) throws {
        let span = [1, 60, 299, 301, 3600, day][random.number(below: 6)]
        switch random.number(below: 8) {
        case 0, 1: run(for: span)
        case 2:
            // The clock is held still.
            run(for: span)
            if !isHonest { wall -= span }
        case 3: if !isHonest { wall += [-1, -59, -120, -300, -301, 200, span][random.number(below: 7)] }
        case 4, 5: save()
        case 6:
            save()
            try restart(downFor: span, hidden: random.number(below: 2) == 0)
        default: try restart(downFor: span, hidden: random.number(below: 2) == 0)
        }
        look()
    }

    private mutating func run(for span: Int) {
        wall = wall + span
        uptime = uptime + span
        passed = passed + span
        powered = powered + span
    }

    private mutating func look() {
        let now = ClockReading(wallTime: .seconds(wall), uptime: .seconds(uptime), bootID: "\(boot)")
        window.advance(to: now, powered: hasTPM ? .seconds(powered) : nil)
        highest = max(highest, wall)
    }

    private mutating func save() {
        saved = (ByteWriter.bytes(window.freshness.writeClocks), window.freshness.lapse)
        poweredAtSave = powered
        highestSaved = highest
    }

    private mutating func restart(downFor span: Int, hidden: Bool) throws {
        unsaved += powered - poweredAtSave
        poweredAtSave = powered
        highest = highestSaved
        passed = passed + span
        uptime = 0
        boot = boot + 1
        if isHonest || !hidden { wall += span }
        window.freshness = try ByteReader.decode(Secret(copying: saved.clocks), Freshness.init(clocksFrom:))
        window.freshness.lapse = saved.lapse
        run(for: 20)
    }
}

@Suite struct FreshnessHistoryTests {
    /// Without a trusted clock that runs while the power is off, that time can be hidden, and nothing else can.
    @Test(arguments: [false, true]) func rule19_noHistoryExtendsTheWindowByMoreThanTheRulesAllow(hasTPM: Bool) throws {
        var random = SeededRandom(seed: 19)
        var endings = Set<Freshness.ClockFault?>()
        for number in 0..<1000 {
            var history = History(hasTPM: hasTPM, isHonest: false)
            while history.isFresh {
                try history.step(&random)
                let counted = history.powered - (hasTPM ? 0 : history.unsaved)
                try #require(history.window.freshness.elapsed >= .seconds(counted), "history \(number)")
                try #require(!history.isFresh || counted < History.limit && history.wallIsInRange, "history \(number)")
            }
            endings.insert(history.window.freshness.lapse)
        }
        #expect(endings == [nil, .clockTurnedBack, .clockJumpedAhead])
    }

    @Test(arguments: [false, true]) func rule19_anHonestClockGetsTheWholeWindowAndNoMore(hasTPM: Bool) throws {
        var random = SeededRandom(seed: 1919)
        for number in 0..<200 {
            var history = History(hasTPM: hasTPM, isHonest: true)
            while history.isFresh {
                try history.step(&random)
                try #require(history.window.freshness.elapsed == .seconds(history.passed), "history \(number)")
                try #require(history.isFresh == (history.passed < History.limit), "history \(number)")
            }
        }
    }
}
