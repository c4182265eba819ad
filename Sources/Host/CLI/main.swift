// A closure here would be the main actor's, and would bring the concurrency runtime into the program.
runProgram()
