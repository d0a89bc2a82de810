cluster {
  name            = "lab"
  default_queue   = queue.nlp
  default_request = { memory = "1GiB" }

  preemption {
    grace = "1m30s"
  }
}

device_type "nec.com/ve" {}

gpu_policy "first-two" {
  allowed = [0, 1, "GPU-5f1c"]
}

port_range "jobs" {
  ports = [8080, "20000-29999"]
}

node_pool "8x.a100" {
  match      = node.gpu_model == "A100" && node["example.com/rack"] != null
  partition  = true
  expect     = { gpu = 8, "nec.com/ve" = 1 }
  attributes = { "for" = "Zoë", null = "$${x}" }
  gpu_policy = gpu_policy.first-two
}

queue "research" {
  guarantee = "75%"

  partition {
    pool = node_pool["8x.a100"]
  }
}

queue "nlp" {
  parent = queue.research
  limit  = { memory = 0, gpu = "12.5%" }
}

queue "teaching" {}

job "pinned" {
  queue       = queue.teaching
  command     = ["true"]
  gpu_indexes = [0, 1]
}

job "train" {
  queue = queue.nlp
  command = [
    "sh",
    "-c",
    <<-EOT
      for seed in 1 2; do
        python train.py --seed "$${seed}"

      done
    EOT
  ]
  env = {
    DATA   = "/shared/datasets/a-corpus-with-a-long-name"
    OUTPUT = "/shared/checkpoints/nlp"
  }
  resources = { cpu = 0.5, memory = "1536MiB", gpu = 2 }

  port "http" {}

  constraint {
    same = "rack"

    anti_affinity {}
  }
}
