# Each pod of Alibaba's GPU trace as a job, in a queue for its class of service.
locals {
  pods = { for pod in csvdecode(file("pods.csv")) : pod.name => pod }
}

queue "class" {
  for_each  = { LS = "50%", BE = "20%", Burstable = "10%", Guaranteed = "10%" }
  guarantee = { gpu = each.value }
  limit     = { gpu = "80%" }
}

job "pod" {
  for_each = local.pods
  queue    = queue.class[each.value.qos]
  command  = ["true"]
  resources = {
    cpu    = each.value.cpu_milli / 1000
    memory = "${each.value.memory_mib}MiB"
    gpu    = each.value.num_gpu * each.value.gpu_milli / 1000
  }

  dynamic "constraint" {
    for_each = compact([each.value.gpu_spec])
    content {
      require = contains(split("|", constraint.value), node.gpu_model)
    }
  }
}
