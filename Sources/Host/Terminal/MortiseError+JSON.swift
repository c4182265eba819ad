import MortiseBase
import MortiseWire

extension MortiseError {
    package var json: JSON {
        JSON(["code": .string("\(code)"), "message": .string(message), "hint": .string(hint)])
    }
}
