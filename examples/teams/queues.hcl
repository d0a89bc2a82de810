# A queue for each team, made from one table. Adding a team is one line in teams.auto.vars.hcl.
#
#   clusterctl plan examples/teams
#   clusterctl plan examples/teams --var adhoc_gpus=4

locals {
  research_gpus = sum([for team in var.teams : team.gpus])
}

cluster {
  name          = "teams"
  default_queue = queue.adhoc
}

queue "research" {
  guarantee = { gpu = local.research_gpus }
}

# These are queue.nlp, queue.vision and so on. Each may borrow as much again as it owns.
queue "team" {
  for_each    = var.teams
  description = "Led by ${each.value.lead}"
  parent      = queue.research
  guarantee   = { gpu = each.value.gpus }
  limit       = { gpu = 2 * each.value.gpus }
}

queue "adhoc" {
  user_limit     = { gpu = var.adhoc_gpus }
  max_time_limit = "12h"
}
