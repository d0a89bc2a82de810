package api

import (
	"regexp"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// GitCommit is a commit's whole hash, in lower case. "+dirty" is appended if the files that
// were read differ from it.
type GitCommit string

var commitForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})(\+dirty)?$`) })

// Valid reports whether the commit is empty or has the right form.
func (c GitCommit) Valid() bool { return c == "" || commitForm().MatchString(string(c)) }

// HistoryPage is the most versions in one answer of HistoryRoute.
const HistoryPage = 100

// Applied describes one version of the configuration.
type Applied struct {
	Version   schema.Version  `json:"version"`
	AppliedAt time.Time       `json:"applied_at"`
	AppliedBy schema.UserName `json:"applied_by"`
	Message   string          `json:"message"`
	Commit    GitCommit       `json:"commit"`
	// Added, Changed and Destroyed count objects. A replaced job is both destroyed and added.
	Added     int `json:"added"`
	Changed   int `json:"changed"`
	Destroyed int `json:"destroyed"`
}
