import MortiseAgent

runAgent()
