package reconcile

// Tally counts the objects that an apply touches. A replaced job is both destroyed and added.
type Tally struct {
	Added, Changed, Destroyed int
}

func tally(changes []change) Tally {
	var counts Tally
	for _, change := range changes {
		switch {
		case change.before == nil:
			counts.Added++
		case change.after == nil:
			counts.Destroyed++
		case change.replaced:
			counts.Added++
			counts.Destroyed++
		default:
			counts.Changed++
		}
	}
	return counts
}
