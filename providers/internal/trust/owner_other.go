//go:build !unix

package trust

import "io/fs"

// owner is never asked where there is no root.
func owner(fs.FileInfo) uint32 { return 0 }
