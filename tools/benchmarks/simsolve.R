# Rscript simsolve.R SEARCHES: the group size of configs/examples/power.yaml at d = 0.5, with SimSolve's
# defaults. Prints each search's root and CPU seconds.
suppressMessages(library(SimDesign))

generate <- function(condition, fixed_objects) list(rnorm(condition$n), rnorm(condition$n, 0.5))
analyse <- function(condition, dat, fixed_objects) {
  c(p = t.test(dat[[1]], dat[[2]], var.equal = TRUE)$p.value)
}
summarise <- function(condition, results, fixed_objects) EDR(results, alpha = 0.05)

for (seed in seq_len(as.integer(commandArgs(trailingOnly = TRUE)))) {
  set.seed(seed)
  spent <- system.time(
    found <- SimSolve(createDesign(n = NA), b = 0.8, interval = c(5, 1000), generate = generate,
                      analyse = analyse, summarise = summarise, save = FALSE, verbose = FALSE)
  )
  cat("root", found$n, spent[["user.self"]] + spent[["sys.self"]], "\n")
}
