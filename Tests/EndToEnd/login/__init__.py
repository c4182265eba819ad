"""The PAM module, in real and simulated hosts."""
