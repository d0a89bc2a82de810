# Two teams own 16 GPUs each. Anyone may borrow what is idle, and gives it back when its owner asks.
# The nodes are simulated, so this runs anywhere. From this directory:
#
#   clusterctl server --simulated-nodes fleet.csv &
#   clusterctl apply
#
#   # A sweep borrows the whole cluster.
#   clusterctl submit --name sweep --queue scavenger --array 4 --gpu 8 -- ./sweep.sh
#
#   # nlp takes its 16 GPUs back, in one rack. The dry run first says from whom.
#   clusterctl submit --dry-run jobs/pretrain.hcl
#   clusterctl submit jobs/pretrain.hcl
#   clusterctl explain sweep
#
#   # vision is within its guarantee too. Its two servers keep to different nodes.
#   clusterctl submit --name serve --queue vision --array 2 --gpu 1 --placement apart -- ./serve.sh
#
#   # nlp's limit binds, and pretrain's time limit says for how long.
#   clusterctl submit --name finetune --queue nlp --replicas 2 --gpu 8 -- ./finetune.sh
#   clusterctl explain finetune

cluster {
  name = "sharing"

  preemption {
    grace = "1m" # Time to write a checkpoint.
    # By default a tenth of the cluster is evicted at once, which suits a larger one.
    max_in_grace = "50%"
  }
}

queue "nlp" {
  guarantee      = { gpu = 16 }
  limit          = { gpu = 24 }
  max_time_limit = "2d"
}

queue "vision" {
  guarantee = { gpu = 16 }
}

# It owns nothing, so all that it runs may be evicted. Its time limit lets others plan.
queue "scavenger" {
  default_time_limit = "4h"
}

placement "one-rack" {
  same = "rack"
}

# No two tasks of a job share a node.
placement "apart" {
  anti_affinity {}
}
