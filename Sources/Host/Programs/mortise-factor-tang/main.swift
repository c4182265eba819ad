import Glibc
import MortisePlugin
import MortiseTang

// The unlock waits for this process to end, and the libraries' own cleanup would only free memory.
atexit { _exit(0) }
serve(Tang())
