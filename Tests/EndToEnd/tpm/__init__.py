"""The TPM device key, on swtpm."""
