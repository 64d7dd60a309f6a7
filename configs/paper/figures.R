library(ggplot2)

# The density of each method's errors.
error_densities <- function(rows, styles) {
  rows$method <- factor(rows$method, names(styles))
  ggplot(rows, aes(estimate - truth, colour = method, linetype = method)) +
    geom_vline(xintercept = 0, colour = "grey70") +
    stat_density(geom = "line", position = "identity") +
    scale_colour_manual(NULL, values = sapply(styles, "[[", "color")) +
    scale_linetype_manual(NULL, values = sapply(styles, "[[", "linestyle")) +
    labs(x = "Error", y = "Density") +
    theme_classic(base_size = 8) +
    theme(legend.margin = margin(), legend.text = element_text(size = 8))
}
