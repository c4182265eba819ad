import MortiseDesktop

runDesktop()
