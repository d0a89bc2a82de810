# Jobs that run once and are no part of the cluster's configuration: one for each rate.
#
#   clusterctl wait $(clusterctl submit examples/sweep/sweep.hcl --var 'rates=["0.1", "0.3"]')
#   clusterctl logs rate-0.3

variable "rates" {
  type    = set(string)
  default = ["0.001", "0.01", "0.1"]
}

job "trial" {
  for_each   = var.rates
  name       = "rate-${each.key}"
  time_limit = "1h"
  env        = { RATE = each.key }
  command    = ["sh", "-c", "echo training at rate $RATE"]
}
