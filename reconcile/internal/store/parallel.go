package store

import (
	"runtime"
	"sync"
)

// leastPerPart is how many records make a goroutine worth its start.
const leastPerPart = 64

// inParts shares the indexes up to count among the cores, and returns each part's result, in order.
// A panic in a part is repeated on the caller's goroutine, which can report it.
func inParts[Result any](count int, work func(from, to int) Result) []Result {
	results := make([]Result, max(1, min(runtime.GOMAXPROCS(0), count/leastPerPart)))
	parts := make([]func() Result, len(results))
	for part := range parts {
		parts[part] = sync.OnceValue(func() Result { return work(count*part/len(parts), count*(part+1)/len(parts)) })
	}
	for _, part := range parts[1:] {
		go func() {
			defer func() { _ = recover() }()
			part()
		}()
	}
	for index, part := range parts {
		results[index] = part()
	}
	return results
}
