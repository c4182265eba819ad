import MortiseCore

/// The one of `keys` that the person touches. A lone key needs no touch.
func chooseByTouch(among keys: [Device], telling conversation: any Conversation) throws(Fault) -> Device {
    if keys.count == 1, let only = keys.first { return only }

    conversation.say("Several security keys are plugged in. The one that you touch will be enrolled.")
    conversation.say(Ceremony.touchRequest)
    var blinking: [Device] = []
    defer { for key in blinking { key.stopBlinking() } }

    // A key that fails drops out, since the person may have meant another. Its fault counts only if none is left.
    var lastFault = Fault.noKey
    for key in keys {
        do {
            try key.startBlinking()
            blinking.append(key)
        } catch {
            lastFault = error
        }
    }
    while let key = blinking.first {
        blinking.removeFirst()
        do {
            if try key.wasTouched() { return key }
            blinking.append(key)
        } catch {
            lastFault = error
        }
    }
    throw lastFault
}
