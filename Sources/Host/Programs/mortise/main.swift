import MortiseCLI

runCommand()
