package schema

// refuseUnsupported refuses the arguments whose behaviour does not exist yet, so that none is
// accepted and ignored.
func (at place) refuseUnsupported(queue *Queue) {
	if queue.Submit != nil {
		at.in("submit").report("Not yet supported",
			"%s is not yet supported: this version of clusterctl would not act on it. Leave it out.", at.in("submit").label())
	}
}
