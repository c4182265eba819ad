/// The operands and options of a command line that has been checked against its command.
package struct Invocation {
    var operands: [String] = []
    var options: [(option: Option, value: String)] = []
    /// The program and arguments after `--`. Never empty for a command that starts a child.
    package internal(set) var childWords: [String] = []

    /// An operand that the command's synopsis requires.
    package subscript(position: Int) -> String { operands[position] }

    package subscript(optional position: Int) -> String? { operands.dropFirst(position).first }

    /// The option's value, which is empty for a flag. Nil if the option was not given.
    package subscript(option: Option) -> String? { values(of: option).first }

    package func has(_ option: Option) -> Bool { self[option] != nil }

    package func values(of option: Option) -> [String] { options.filter { $0.option == option }.map(\.value) }
}
