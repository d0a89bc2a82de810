package api

// BackupRoute answers with a backup file of the whole cluster, which is not JSON.
const BackupRoute Route = "GET /v1/backup"
