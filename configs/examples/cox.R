library(survival)

cox <- function(data) {
  fit <- coxph(Surv(time, died) ~ treated, data)
  list(estimate = coef(fit), se = sqrt(vcov(fit)))
}
