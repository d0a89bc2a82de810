package store

import "hash/fnv"

// bloom is a Bloom filter: a set that takes ten bits for each term. It never misses a term that was added, and
// reports about 1% of other terms as present. Filters are stored in etcd, so the hashing must never change.
type bloom []byte

// term is the hash of a text.
type term uint64

const (
	bitsPerTerm   = 10
	probesPerTerm = 7
)

func termOf(parts ...string) term {
	hash := fnv.New64a()
	for _, part := range parts {
		_, _ = hash.Write(append([]byte(part), 0))
	}
	return term(hash.Sum64())
}

func newBloom(terms map[term]bool) bloom {
	filter := make(bloom, len(terms)*bitsPerTerm/8+1)
	for added := range terms {
		for probe := range uint64(probesPerTerm) {
			index, mask := filter.bit(added, probe)
			filter[index] |= mask
		}
	}
	return filter
}

func (b bloom) mayHave(wanted term) bool {
	for probe := range uint64(probesPerTerm) {
		if index, mask := b.bit(wanted, probe); b[index]&mask == 0 {
			return false
		}
	}
	return true
}

// bit stirs the hash anew for each probe, since FNV alone leaves similar names too alike.
func (b bloom) bit(t term, probe uint64) (index uint64, mask byte) {
	const golden = 0x9e3779b97f4a7c15
	mixed := (uint64(t) + probe*golden) * golden
	mixed = (mixed ^ mixed>>32) * golden
	position := (mixed >> 32) % uint64(8*len(b))
	return position / 8, 1 << (position % 8)
}
