package auth

import (
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/round"
)

func TestExpiredTokensStayAWhile(t *testing.T) {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	tokens := NewTokens([]store.Token{
		{Hash: "old", ExpiresAt: noon.Add(-keepExpired)}, {Hash: "recent", ExpiresAt: noon.Add(-time.Hour)}, {Hash: "endless"},
	}, nil, &round.Round{Now: noon}, nil)
	tokens.DropExpired()
	if tokens.byID["old"] != nil || len(tokens.byID) != 2 {
		t.Errorf("it keeps %v", tokens.byID)
	}
}
