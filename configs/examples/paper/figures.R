library(ggplot2)

# The density of each method's errors.
error_densities <- function(rows, styles) {
  ggplot(rows, aes(estimate - truth, colour = method, linetype = method)) +
    geom_vline(xintercept = 0, colour = "grey70") +
    stat_density(geom = "line", position = "identity") +
    scale_colour_manual(NULL, values = sapply(styles, "[[", "color")) +
    scale_linetype_manual(NULL, values = sapply(styles, "[[", "linestyle")) +
    labs(x = "Error", y = "Density") +
    guides(colour = guide_legend(nrow = 2))
}
