# Two teams and a course share H100s and L4s through one week. From this directory:
#
#   clusterctl simulate --nodes fleet.csv --jobs jobs.csv --start 2030-04-01 --events events.jsonl
#
# Or on simulated nodes:
#
#   clusterctl server --simulated-nodes fleet.csv &
#   clusterctl apply
#   clusterctl submit --queue nlp --gpu 8 --gpu-type h100 -- ./pretrain.sh
#   clusterctl submit --queue course --gpu-memory 12GiB -- ./notebook.sh
#   clusterctl queues
#   clusterctl nodes

cluster {
  time_zone = "Europe/Berlin"

  # Whoever has borrowed less of late goes first.
  fair_share {
    half_life = "7d"
  }
}

gpu_type "h100" {
  match = strcontains(node.gpu_model, "H100")
}

gpu_type "l4" {
  match = endswith(node.gpu_model, "L4")
}

queue "team" {
  for_each  = toset(["nlp", "vision"])
  guarantee = { gpu = 8, "gpu:h100" = 8 }
}

# The course keeps off the H100s, and has 100 GPU hours a week.
queue "course" {
  limit = { "gpu:h100" = 0 }

  allowance {
    gpu_hours = 100
    period    = "week"
  }
}

maintenance "firmware" {
  hosts = ["h100-*"]
  start = "2030-04-02T08:00+02:00"
  end   = "2030-04-02T12:00+02:00"
}

reservation "exam" {
  resources = { "gpu:l4" = 8 }
  queues    = [queue.course]
  start     = "2030-04-04T09:00+02:00"
  end       = "2030-04-04T13:00+02:00"
}
