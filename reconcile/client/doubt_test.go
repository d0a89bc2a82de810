package client

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

func TestFailedChangeSaysWhetherATryMayHaveTakenEffect(t *testing.T) {
	t.Parallel()
	refusing := func(code api.ErrorCode, message string) string {
		url, _ := counted(t, func(w http.ResponseWriter, _ int32) {
			w.WriteHeader(http.StatusServiceUnavailable)
			_ = json.NewEncoder(w).Encode(api.Error{Code: code, Message: message})
		})
		return url
	}
	breaks, _ := counted(t, func(http.ResponseWriter, int32) { panic(http.ErrAbortHandler) })
	full := refusing(api.NoSpace, "Nothing was changed")
	for name, test := range map[string]struct {
		servers []string
		inDoubt bool
	}{
		"broken off, then down":    {[]string{breaks, down()}, true},
		"deposed, then full":       {[]string{refusing(api.Unavailable, "the request may or may not have taken effect"), full}, true},
		"down, then full":          {[]string{down(), full}, false},
		"broken off, then refused": {[]string{breaks, refusing(api.Forbidden, "no")}, false},
	} {
		timeout := time.Minute
		if test.servers[0] == breaks && test.inDoubt {
			timeout = time.Second // Only time ends these tries.
		}
		_, submitErr := clientOf(t, timeout, test.servers...).Submit(t.Context(), api.SubmitRequest{})
		_, applyErr := clientOf(t, timeout, test.servers...).Apply(t.Context(), api.ApplyRequest{})
		for _, err := range []error{submitErr, applyErr} {
			if err == nil || strings.Contains(err.Error(), "before you repeat it") != test.inDoubt {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}
