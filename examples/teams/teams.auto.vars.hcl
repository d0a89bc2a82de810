teams = {
  nlp    = { lead = "ada", gpus = 16 }
  vision = { lead = "grace", gpus = 8 }
}
