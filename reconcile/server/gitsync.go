package server

import "github.com/clusterctl/clusterctl/reconcile/api"

// maxSyncReportBytes has room for a report whose every character is escaped.
const maxSyncReportBytes = 64 * api.MaxSyncTextBytes

func reportSync(c *call, report api.SyncReport) (api.SyncStatus, error) {
	return c.leader.ReportSync(c.Context(), c.caller, report)
}
