package store

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	// pageBytes bounds the JSON of a page, which then holds about 2,000 charges.
	pageBytes = 512 << 10
	// maxRecent bounds the records of charges that are not yet in a page.
	maxRecent = 1000
	// maxExpiredPages keeps a much shorter keep_usage from making one huge commit.
	maxExpiredPages = 100
	pagesPerRead    = 2 * leastPerPart
)

// ErrUsageExpired is a page that has expired since a Ledger was copied.
var ErrUsageExpired = errors.New("old usage has expired meanwhile")

// Ledger holds the charge of every attempt that has ended. Each commit adds one small record, and
// once those would fill a page they are replaced by it. Pages are compressed, never change, and
// stay out of a leader's memory. A copy of a Ledger is not changed by what is added to the original.
type Ledger struct {
	// Since is 0, or the time up to which charges have expired.
	Since Milliseconds
	// Pages has the names of the pages, which rise. No charge of a page ends after its name.
	Pages []Milliseconds
	// Recent has the charges of each record that is not yet in a page.
	Recent [][]Charge
}

type ledgerRecord struct {
	Since Milliseconds `json:"since"`
}

func recentKey(index int) string { return fmt.Sprintf("%s%06d", chargesPrefix, index) }

func pageKey(name Milliseconds) string { return fmt.Sprintf("%s%020d", usagePrefix, name) }

func (l *Ledger) loadRecent(key string, value []byte) error {
	charges, err := decodeCharges(key, value)
	if err == nil && key != recentKey(len(l.Recent)) {
		err = fmt.Errorf("%w: %s lacks the record before it", ErrDamaged, key)
	}
	l.Recent = append(l.Recent, charges)
	return err
}

func (l *Ledger) loadPageKey(key string) error {
	name, err := strconv.ParseUint(strings.TrimPrefix(key, usagePrefix), 10, 62)
	if err != nil || key != pageKey(Milliseconds(name)) {
		return fmt.Errorf("%w: %q is no page of usage", ErrDamaged, key)
	}
	l.Pages = append(l.Pages, Milliseconds(name))
	return nil
}

// AddCharges adds to a ledger, which keeps the slice, and stores the change.
func (b *Batch) AddCharges(ledger *Ledger, charges []Charge) {
	size := mostBytes(charges)
	for _, recent := range ledger.Recent {
		size += mostBytes(recent)
	}
	if size < pageBytes/2 && len(ledger.Recent) < maxRecent {
		put(b, recentKey(len(ledger.Recent)), newChargesRecord(charges))
		ledger.Recent = append(ledger.Recent, charges)
		return
	}
	for index := range ledger.Recent {
		b.set(recentKey(index), nil)
	}
	charges, ledger.Recent = append(slices.Concat(ledger.Recent...), charges...), nil
	for len(charges) > 0 {
		count := fillPage(charges)
		b.putPage(ledger, charges[:count])
		charges = charges[count:]
	}
}

func mostBytes(charges []Charge) (size int) {
	for index := range charges {
		size += charges[index].mostBytes()
	}
	return size
}

// fillPage returns how many of the first charges a page holds.
func fillPage(charges []Charge) (count int) {
	for size := 0; count < len(charges) && size < pageBytes; count++ {
		size += charges[count].mostBytes()
	}
	return count
}

func (b *Batch) putPage(ledger *Ledger, charges []Charge) {
	slices.SortStableFunc(charges, func(a, b Charge) int { return cmp.Compare(a.End, b.End) })
	name := max(charges[len(charges)-1].End, ledger.Since+1)
	if count := len(ledger.Pages); count > 0 {
		name = max(name, ledger.Pages[count-1]+1)
	}
	encoded, encodeErr := encode(newChargesRecord(charges))
	packed, err := pack(encoded, gzip.DefaultCompression)
	b.err = errors.Join(b.err, encodeErr, err)
	b.set(pageKey(name), packed)
	ledger.Pages = append(ledger.Pages, name)
}

// ExpireCharges removes some of the pages whose charges all ended before a time.
func (b *Batch) ExpireCharges(ledger *Ledger, before Milliseconds) {
	due, _ := slices.BinarySearch(ledger.Pages, before)
	if due = min(due, maxExpiredPages); due == 0 {
		return
	}
	for _, name := range ledger.Pages[:due] {
		b.set(pageKey(name), nil)
	}
	ledger.Since, ledger.Pages = ledger.Pages[due-1], ledger.Pages[due:]
	put(b, ledgerKey, ledgerRecord{ledger.Since})
}

// Charges calls take with all the charges of a committed ledger that end after a time, and perhaps
// with others, until it fails. It is as safe as Heads.
func (t *Term) Charges(ctx context.Context, ledger Ledger, after Milliseconds, take func([]Charge) error) error {
	first, _ := slices.BinarySearch(ledger.Pages, after+1)
	for names := range slices.Chunk(ledger.Pages[first:], pagesPerRead) {
		pages, err := t.readPages(ctx, names)
		if err == nil {
			err = take(slices.Concat(pages...))
		}
		if err != nil {
			return err
		}
	}
	return take(slices.Concat(ledger.Recent...))
}

func (t *Term) readPages(ctx context.Context, names []Milliseconds) ([][]Charge, error) {
	keys := make([]string, len(names))
	for index, name := range names {
		keys[index] = pageKey(name)
	}
	var stored values
	_, err := t.store.read(ctx, func(view *reader) error {
		pairs, err := view.pairs(ctx, keys[0], keys[len(keys)-1]+"\x00")
		stored = view.withJournal(usagePrefix, pairs)
		return err
	})
	if err != nil {
		return nil, err
	}
	return decodeAll(stored, keys, decodePage)
}

func decodePage(key string, packed []byte) ([]Charge, error) {
	if packed == nil {
		return nil, ErrUsageExpired
	}
	var encoded bytes.Buffer
	if _, err := unpack(&encoded, packed, 2*pageBytes); err != nil {
		return nil, fmt.Errorf("%w: the charges of %s: %w", ErrDamaged, key, err)
	}
	return decodeCharges(key, encoded.Bytes())
}
