# Call the user's function for a figure in the report's style, and return it as PNG and as PDF.
# The function returns a ggplot or a lattice plot, or else it draws.

report_theme <- function() {
  ggplot2::theme_classic(base_size = 8) + ggplot2::theme(
    axis.line = ggplot2::element_line(linewidth = 0.28),
    axis.ticks = ggplot2::element_line(linewidth = 0.35, colour = "black"),
    axis.text = ggplot2::element_text(size = 7, colour = "black"),
    legend.position = "bottom",
    legend.margin = ggplot2::margin(),
    legend.box.spacing = grid::unit(3, "pt"),
    legend.key.width = grid::unit(22, "pt"),
    legend.key.height = grid::unit(10, "pt"),
    legend.text = ggplot2::element_text(size = 8),
    panel.grid.major.y = ggplot2::element_line(linewidth = 0.23, colour = "#e6e6e6"),
    strip.background = ggplot2::element_blank(),
    strip.text = ggplot2::element_text(size = 8)
  )
}

figure_files <- function(code, size) {
  size <- unlist(size)
  files <- c(png = tempfile(fileext = ".png"), pdf = tempfile(fileext = ".pdf"))
  on.exit({
    grDevices::graphics.off()
    unlink(files)
  })
  # Without cairo, a PDF has only Latin letters and R's own fonts.
  font <- if (capabilities("cairo")) "DejaVu Sans" else "sans"
  open_pdf <- if (capabilities("cairo")) grDevices::cairo_pdf else grDevices::pdf
  open_pdf(files[["pdf"]], size[1], size[2], pointsize = 8, family = font)
  grDevices::dev.control("enable")
  graphics::par(bty = "l", las = 1, mar = c(3.5, 4, 1, 1), mgp = c(2.4, 0.6, 0), tcl = -0.35)
  if (isNamespaceLoaded("ggplot2")) ggplot2::theme_set(report_theme())
  n_before <- length(grDevices::recordPlot()[[1]])
  value <- code
  if (inherits(value, c("ggplot", "trellis"))) print(value)
  picture <- grDevices::recordPlot()
  if (length(picture[[1]]) == n_before) {
    stop("it returned ", class(value)[1], " and drew nothing. Return a ggplot, or draw")
  }
  grDevices::dev.off()
  # Windows' own device would not know the font.
  type <- if (capabilities("cairo")) "cairo" else getOption("bitmapType")
  grDevices::png(files[["png"]], size[1], size[2], "in", pointsize = 8, res = 300, family = font, type = type)
  grDevices::replayPlot(picture)
  grDevices::dev.off()
  lapply(files, function(file) readBin(file, "raw", file.size(file)))
}
