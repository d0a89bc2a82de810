# A service that is kept running on a port of its own, and a gang of two tasks.
#
#   clusterctl server --with-agent --advertise 127.0.0.1 &   # the service listens only there
#   clusterctl apply examples/service
#   clusterctl jobs            # the service's address
#   clusterctl logs -f train

variable "web_server" {
  description = "A command that serves on the port given as its last argument."
  type        = list(string)
  default     = ["python3", "-m", "http.server", "--bind", "127.0.0.1"]
}

port_range "jobs" {
  ports = ["24000-24999"]
}

# A pool that names no hosts takes every node.
node_pool "all" {
  port_range = port_range.jobs
}

placement "real" {
  require = node.simulated != true
}

job "web" {
  command   = concat(var.web_server, ["$(CLUSTERCTL_PORT_HTTP)"])
  restart   = "always"
  placement = [placement.real]

  port "http" {}
}

# The tasks of a gang start together or not at all, and learn where to meet.
job "train" {
  replicas  = 2
  resources = { cpu = 0.25, memory = "128MiB" }
  placement = [placement.real]
  command   = ["echo", "rank $(NODE_RANK) meets at $(MASTER_ADDR):$(MASTER_PORT)"]
}
