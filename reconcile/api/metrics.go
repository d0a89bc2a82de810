package api

// MetricsRoute answers in Prometheus's text format, and not in JSON. Each server answers for
// itself, and only the leader for the cluster.
const MetricsRoute Route = "GET /metrics"
