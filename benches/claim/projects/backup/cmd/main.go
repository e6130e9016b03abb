package main

import "os"

const exitCodeLocked = 73

const lockFile = "/var/run/stowaway.lock"

func main() {
	if _, err := os.Stat(lockFile); err == nil {
		os.Exit(exitCodeLocked)
	}
}
