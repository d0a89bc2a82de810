// Package receipts makes retries safe: a request with an idempotency key takes effect once.
package receipts

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/round"
)

const (
	receiptLife = time.Hour
	maxReceipts = 100_000
	maxKeyBytes = 128
)

// Log holds the results of the recent requests that had an idempotency key.
type Log struct {
	round       *round.Round
	byKey       map[store.ReceiptKey]store.Receipt
	oldestFirst []store.ReceiptKey
}

// NewLog takes in the stored receipts, oldest first.
func NewLog(stored []store.Receipt, current *round.Round) *Log {
	r := &Log{round: current, byKey: make(map[store.ReceiptKey]store.Receipt, len(stored))}
	for _, receipt := range stored {
		r.add(receipt)
	}
	return r
}

func (r *Log) add(receipt store.Receipt) {
	r.byKey[receipt.Key] = receipt
	r.oldestFirst = append(r.oldestFirst, receipt.Key)
}

// Request is one that may carry an idempotency key. A submit is given as the digest of its jobs.
type Request interface {
	[]byte | api.ApplyRequest | api.CancelRequest | api.RemoveRequest | api.ClearRequest | api.CreateTokenRequest | api.RevokeTokensRequest
}

// Blank returns a request's receipt, with no result yet. Its key is the caller's own.
func Blank[R Request](caller auth.Caller, key api.IdempotencyKey, request R) (*store.Receipt, error) {
	if len(key) > maxKeyBytes {
		return nil, api.Errorf(api.TooLarge, "an idempotency key is at most %d bytes long", maxKeyBytes)
	}
	digest := sha256.New()
	if err := json.NewEncoder(digest).Encode(request); err != nil {
		return nil, api.Errorf(api.Invalid, "the request cannot be stored: %v", err)
	}
	receipt := &store.Receipt{Digest: digest.Sum(nil)}
	if key != "" {
		receipt.Key = store.ReceiptKey(fmt.Sprintf("%s/%s/%s", caller.Role, caller.Name, key))
	}
	return receipt, nil
}

// Once lets act fill in the receipt, unless its request has been carried out before.
func (r *Log) Once(receipt *store.Receipt, act func() error) error {
	if earlier, seen := r.byKey[receipt.Key]; seen {
		if !bytes.Equal(earlier.Digest, receipt.Digest) {
			return api.Errorf(api.Conflict, "the idempotency key was used for another request")
		}
		*receipt = earlier
		return nil
	}
	err := act()
	if err != nil || receipt.Key == "" {
		return err
	}
	receipt.At = r.round.Now
	r.add(*receipt)
	r.round.Batch.PutReceipt(*receipt)
	r.expire()
	return nil
}

// expire runs only when one is added, so that a quiet cluster writes nothing.
func (r *Log) expire() {
	for range round.MaxExpiries {
		oldest := r.oldestFirst[0]
		if len(r.oldestFirst) <= maxReceipts && r.round.SurelyNow().Sub(r.byKey[oldest].At) < receiptLife {
			return
		}
		r.oldestFirst = r.oldestFirst[1:]
		delete(r.byKey, oldest)
		r.round.Batch.DeleteReceipt(oldest)
	}
}
