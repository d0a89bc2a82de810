cluster {
  description     = "c"
  name            = "lab"
  remote          = true
  default_queue   = queue.team["nlp"]
  share_by        = device_type["nec.com/ve"]
  default_request = { cpu = 1 }
  default_per_gpu = { cpu = 4 }
  min_request     = { cpu = 0.5 }
  request_step    = { memory = "1KiB" }
  max_request     = { gpu = 8 }
  packing         = "spread"
  reserve_after   = "1m"
  on_violation    = "evict"
  node_lost_after = "3m"
  keep_finished   = "1d"
  keep_usage      = "90d"

  enforce_default_request = true

  max_replicas     = 500
  max_waiting_jobs = 20
  time_zone        = "Europe/Berlin"
  fair_share {
    description = "f"
    half_life   = "3d"
  }
  preemption {
    description  = "p"
    enabled      = false
    grace        = "1s"
    min_runtime  = "2s"
    max_in_grace = "5%"
  }
}

device_type "nec.com/ve" {
  description = "d"
}

gpu_policy "strict" {
  description        = "g"
  selection          = "index"
  allowed            = ["GPU-a", 10, 2]
  sharing            = false
  exclude_ecc_errors = false
  ignore_xids        = [31, 13]
  exclude_ownerless  = false
  ownerless_memory   = "2KiB"
}

port_range "jobs" {
  description = "r"
  ports       = ["20000-29999", 8888]
  exclude     = [22222]
}

node_pool "a100" {
  description = "n"
  hosts       = ["gpu-[01-16]"]
  match       = node.os != null
  partition   = true
  limit       = "50%"
  reserved    = { cpu = 2, memory = "1%" }
  expect      = { gpu = 8 }
  attributes  = { rack = 1 }
  gpu_policy  = gpu_policy.strict
  port_range  = port_range.jobs
  drain       = true
}

node "gpu-07" {
  reserved = { cpu = 0 }
  drain    = false
}

placement "near" {
  description = "l"
  require     = node.a == "x"
  prefer      = node.b > 1
  same        = "rack"
  affinity {
    description = "a"
    tag         = "db"
    scope       = "rack"
    among       = "others"
  }
  anti_affinity {}
  cardinality {
    min = 1
    max = 2
  }
}

group "ops@lab" {
  description = "g"
  members     = ["bob", "ann", "bob"]
}

queue "research" {
  description         = "q"
  guarantee           = "75%"
  limit               = { gpu = 64 }
  weight              = 0.5
  order               = "fifo"
  user_limit          = { gpu = "10%" }
  soft_user_limit     = true
  max_request         = { cpu = 64 }
  max_running_jobs    = 0
  default_time_limit  = "1h"
  max_time_limit      = "2h"
  max_grace           = "1m"
  max_priority        = 5
  preemptible         = false
  preempt_by_priority = true
  placement           = [placement.near]
  submit              = ["group:ml", "ann"]
  admins              = [group["ops@lab"], "cy"]
  state               = "paused"
  partition {
    description = "t"
    pool        = node_pool.a100
    guarantee   = { gpu = 2 }
    limit       = "90%"
  }
}

queue "team" {
  for_each = { nlp = null, vision = node_pool.a100 }

  parent       = queue.research
  default_pool = each.value
  submit       = []
}

moved {
  description = "m"
  from        = queue.old
  to          = queue.vision
}

job "train" {
  description  = "j"
  queue        = "nlp"
  user         = "ann"
  priority     = -1
  tags         = ["db"]
  command      = ["sleep", sensitive(1)]
  env          = { A = "b" }
  env_file     = "secrets"
  workdir      = "/shared"
  output       = "out/$(CLUSTERCTL_TASK).log"
  error        = "/errors"
  replicas     = 3
  gang         = false
  indexes      = [7, "1-2"]
  paused       = true
  max_parallel = 2
  resources    = { "nec.com/ve" = 1 }
  gpu_indexes  = [1, 0]
  gpu_link     = "nvlink"
  pool         = node_pool.a100
  placement    = ["near"]
  time_limit   = "90m"
  max_wait     = "0s"
  grace        = "0s"
  on_evict     = "fail"
  on_lost      = "continue"
  restart      = "on_failure"
  max_restarts = 0
  can_submit   = true
  image        = "ghcr.io/lab/train:v2"

  mount {
    description = "m"
    source      = "/data"
    target      = "/mnt"
    read_only   = true
  }

  stop_signal   = "sigint"
  warn          = "USR1@120s"
  on_time_limit = "requeue"

  port "http" {
    description = "h"
    number      = 8080
    count       = 2
  }
  constraint {
    same = "zone"
  }
  lifecycle {
    prevent_destroy = true
  }
}

job "after" {
  queue         = "nlp"
  command       = ["true"]
  depends_on    = [job.mpi]
  after_any     = [job.train]
  after_failure = [job.unlike]
  after_task    = [job.mpi]
  begin         = "2030-03-31T22:00+02:00"
}

job "mpi" {
  queue    = "nlp"
  command  = ["./job.sh"]
  nodes    = 2
  launcher = true
}

job "unlike" {
  queue = "nlp"
  role "head" {
    description = "r"
    command     = ["serve"]
    image       = "oci:/images/head"
    env         = { A = sensitive("b") }
    replicas    = 2
    resources   = { cpu = 1 }
    leader      = true
    port "http" {}
    constraint {
      same = "zone"
    }
  }
}

gpu_type "h100" {
  description = "t"
  match       = strcontains(node.gpu_model, "H100")
}

queue "metered" {
  guarantee   = { "gpu:h100" = 2 }
  total_limit = { gpu = 4 }
  min_runtime = "1m"
  allowance {
    description = "a"
    gpu_hours   = 1.5
    period      = "week"
    then        = "borrow"
  }
  idle_gpu {
    description = "i"
    below       = "2.5%"
    after       = "2h"
    action      = "evict"
  }
}

maintenance "rack" {
  description = "m"
  hosts       = ["gpu-[01-04]"]
  match       = node.rack == "r1"
  start       = "2030-03-31T22:00+02:00"
  end         = "2030-04-01T02:00+02:00"
}

reservation "demo" {
  resources = { "gpu:h100" = 8 }
  queues    = [queue.metered]
  start     = "2030-04-02T09:00Z"
  end       = "2030-04-02T17:00Z"
}

job "web" {
  queue      = queue.metered
  command    = ["serve"]
  restart    = "always"
  gpu_types  = [gpu_type.h100]
  gpu_memory = "20GiB"
  port "http" {}
  rollout {
    description     = "r"
    max_unavailable = 2
    timeout         = "5m"
  }
  ready {
    description = "r"
    port        = "http"
    path        = "/healthz"
  }
}

job "worker" {
  queue   = queue.metered
  command = ["work"]
  restart = "always"
  ready {
    command = ["check"]
  }
}

removed {
  from = job["old.one"]
}

output "key" {
  description = "o"
  value       = { a = [1, null] }
  sensitive   = true
}
