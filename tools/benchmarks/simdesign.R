# Rscript simdesign.R idle|ttest REPLICATES, or cox REPLICATES FILE CORES: the same studies in SimDesign.
# Prints the CPU seconds that runSimulation took in this process.
suppressMessages(library(SimDesign))
arguments <- commandArgs(trailingOnly = TRUE)
cores <- 1
packages <- NULL

if (arguments[1] == "idle") {
  design <- createDesign(unused = 1)
  generate <- function(condition, fixed_objects) runif(1)
  analyse <- function(condition, dat, fixed_objects) c(x = dat)
} else if (arguments[1] == "cox") {
  source(arguments[3])
  cores <- as.integer(arguments[4])
  packages <- "survival"
  design <- createDesign(shape = c(1, 1.5), n = c(100, 300))
  generate <- function(condition, fixed_objects) {
    treated <- seq_len(condition$n) %% 2
    time <- (rexp(condition$n) / exp(-0.5 * treated))^(1 / condition$shape)
    data.frame(time = pmin(time, 2), died = time < 2, treated = treated)
  }
  analyse <- function(condition, dat, fixed_objects) unlist(cox(dat))
} else {
  design <- createDesign(n1 = c(10, 40), n2 = c(10, 40), sd2 = c(1, 3))
  generate <- function(condition, fixed_objects) {
    list(rnorm(condition$n1), rnorm(condition$n2, sd = condition$sd2))
  }
  analyse <- function(condition, dat, fixed_objects) {
    rejects <- function(pooled) t.test(dat[[1]], dat[[2]], var.equal = pooled)$p.value < 0.05
    c(Student = rejects(TRUE), Welch = rejects(FALSE))
  }
}
summarise <- function(condition, results, fixed_objects) colMeans(as.matrix(results))

spent <- system.time(
  runSimulation(design, as.integer(arguments[2]), generate, analyse, summarise,
                parallel = cores > 1, ncores = cores, packages = packages,
                save = FALSE, verbose = FALSE, progress = FALSE)
)
cat(spent[["user.self"]] + spent[["sys.self"]])
