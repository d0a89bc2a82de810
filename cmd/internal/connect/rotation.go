package connect

import (
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
)

// followRotation returns what a client with this token does when it hears of a new CA. It updates
// a login. Any other token is kept where only its holder can change it.
func (t *Target) followRotation(streams *console.Console, token api.Token) func(renewed api.Token) {
	if token.IsTasks() {
		return nil
	}
	return func(renewed api.Token) {
		_, fingerprint := renewed.Split()
		login, _ := t.login() // One that cannot be read does not hold the token.
		if given, _ := t.GivenToken(); given != "" || login.Token != token {
			streams.Warnf("the cluster has a new CA, and this token will stop working: replace what follows its dot with %s", fingerprint)
			return
		}
		login.Token = renewed
		if _, err := login.Save(); err != nil {
			streams.Warnf("the cluster has a new CA, and your login will stop working unless it can be updated: %v", err)
			return
		}
		streams.Notef("The cluster has a new CA, which your login now trusts.")
	}
}
