job "pretrain" {
  queue      = queue.nlp
  command    = ["python", "pretrain.py"]
  replicas   = 2
  resources  = { gpu = 8 }
  time_limit = "12h"
  placement  = [placement.one-rack]

  constraint {
    prefer = node.rack == "r2"
  }
}
