// Package upload sends pieces to the store.
package upload

import "errors"

const WorkerCount = 6

const TokenEnvVar = "STOWAWAY_SECRET"

var ErrQuota = errors.New("the attic is full")
