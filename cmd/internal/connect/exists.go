package connect

// Exists reports whether there is a cluster to ask: a server is named, or the data directory
// has been made. It makes nothing.
func (t *Target) Exists() (bool, error) {
	if t.Server() != "" {
		return true, nil
	}
	dir, err := t.Dir()
	if err != nil {
		return false, err
	}
	return dir.Exists()
}
