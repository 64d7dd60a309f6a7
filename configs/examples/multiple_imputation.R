library(mice, warn.conflicts = FALSE)

draw <- function(n, slope) {
  x <- rnorm(n)
  data.frame(x, y = slope * x + rnorm(n))
}

# x is lost more often where y is large. Since y is seen, x is missing at random.
mask <- function(data, share) {
  chance <- share * ifelse(data$y > median(data$y), 1.5, 0.5)
  data$x[runif(nrow(data)) < chance] <- NA
  data
}

# With one incomplete variable, further iterations would change nothing.
impute <- function(masked, how, m) {
  mice(masked, m = m, method = how, maxit = 1, printFlag = FALSE)
}

slope_of <- function(frame) {
  fit <- lm(y ~ x, frame)
  limits <- confint(fit)["x", ]
  list(estimate = coef(fit)[["x"]], lower = limits[[1]], upper = limits[[2]])
}

# pool.scalar applies Rubin's rules, with Barnard and Rubin's degrees of freedom.
pooled <- function(imputed) {
  fits <- with(imputed, lm(y ~ x))$analyses
  slopes <- sapply(fits, function(fit) coef(fit)[["x"]])
  variances <- sapply(fits, function(fit) vcov(fit)["x", "x"])
  rubin <- pool.scalar(slopes, variances, n = nrow(imputed$data), k = 2)
  half <- qt(0.975, rubin$df) * sqrt(rubin$t)
  list(estimate = rubin$qbar, lower = rubin$qbar - half, upper = rubin$qbar + half)
}

first_only <- function(imputed) slope_of(complete(imputed, 1))

complete_cases <- function(masked) slope_of(na.omit(masked))
