/// A page in Prometheus's text format. Labels hold only Mortise's own words, never a name that someone chose.
struct MetricsPage {
    typealias Labels = KeyValuePairs<String, String>

    private(set) var text = ""

    mutating func start(_ name: String, type: String, _ help: String) {
        text += "# HELP mortise_\(name) \(help)\n# TYPE mortise_\(name) \(type)\n"
    }

    mutating func add(_ name: String, _ labels: Labels = [:], _ value: some Numeric) {
        let list = labels.map { "\($0)=\"\($1)\"" }.joined(separator: ",")
        text += "mortise_\(name)\(list.isEmpty ? "" : "{\(list)}") \(value)\n"
    }

    mutating func gauge(_ name: String, _ help: String, _ labels: Labels = [:], _ value: some Numeric) {
        start(name, type: "gauge", help)
        add(name, labels, value)
    }

    mutating func gauge(_ name: String, _ help: String, by label: String, _ values: KeyValuePairs<String, Int64>) {
        start(name, type: "gauge", help)
        for (word, value) in values { add(name, [label: word], value) }
    }
}
