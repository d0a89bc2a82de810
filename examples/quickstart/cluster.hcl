# Two teams share whatever nodes there are. With nothing else started:
#
#   clusterctl plan examples/quickstart
#   clusterctl apply examples/quickstart
#
# Then `clusterctl server --with-agent` runs the job, and `clusterctl logs hello` shows it.

cluster {
  name          = "quickstart"
  default_queue = queue.adhoc
}

# A queue can always get its guarantee back. Until it does, others may borrow the room.
queue "research" {
  guarantee = "75%"
}

queue "adhoc" {
  guarantee  = "25%"
  user_limit = { gpu = 2 }
}

job "hello" {
  queue   = queue.research
  command = ["echo", "hello from $(CLUSTERCTL_NODE)"]
}
