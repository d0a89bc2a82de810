variable "teams" {
  description = "Each team's lead, and the GPUs that it owns."
  type        = map(object({ lead = string, gpus = number }))
}

variable "adhoc_gpus" {
  description = "How many GPUs one person may use outside any team."
  type        = number
  default     = 2

  validation {
    condition     = var.adhoc_gpus <= 8
    error_message = "Work that needs more than 8 GPUs belongs in a team's queue."
  }
}
