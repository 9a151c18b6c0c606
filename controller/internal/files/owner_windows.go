package files

// checkOwner has nothing to check: each Windows user has a temporary directory of their own.
func checkOwner(string) error { return nil }
