# Tell the user's own packages from those of a repository, and describe their installed code.

# Builds by Debian and conda keep the fields that CRAN or Bioconductor wrote.
is_own <- function(package) {
  if (package == "base") return(FALSE)
  file <- file.path(getNamespaceInfo(package, "path"), "Meta", "package.rds")
  if (!file.exists(file)) return(FALSE) # it was loaded from its source files, which count
  fields <- readRDS(file)$DESCRIPTION
  is_published <- any(c("Repository", "git_url") %in% names(fields))
  is_from_a_remote <- !fields["RemoteType"] %in% c(NA, "standard", "cran")
  !fields["Priority"] %in% "base" && (!is_published || is_from_a_remote)
}

# The installed files hold the time and the place of installing, so the objects are read from them.
installed_code <- function(package) {
  objects <- new.env()
  folder <- getNamespaceInfo(package, "path")
  database <- file.path(folder, "R", package)
  if (file.exists(paste0(database, ".rdb"))) {
    lazyLoad(database, objects, function(name) name != ".__NAMESPACE__.")
  }
  seen <- list() # environments, which may contain themselves
  # Describe an object by nested lists, with no source references or addresses.
  plain <- function(object) {
    if (typeof(object) == "environment") {
      if (identical(topenv(object, NULL), object) || identical(object, emptyenv())) {
        return(environmentName(object))
      }
      if (!is.na(at <- Position(function(other) identical(other, object), seen))) return(at)
      seen[[length(seen) + 1]] <<- object
    }
    content <- switch(typeof(object),
      environment = list(lapply(sort(names(object), method = "radix"), binding, object), plain(parent.env(object))),
      closure = list(exactly(formals(object)), exactly(body(object)), plain(environment(object))),
      list = lapply(unclass(object), plain),
      logical = , integer = , double = , complex = , character = , raw = as.vector(unclass(object)),
      S4 = NULL,
      externalptr = NULL,
      exactly(object)
    )
    others <- attributes(object)
    list(content, lapply(others[!names(others) %in% c("srcref", "srcfile", "wholeSrcref")], plain))
  }
  binding <- function(name, place) {
    if (bindingIsActive(name, place)) return(list(name, plain(activeBindingFunction(name, place))))
    # The frame of a function that made another may hold an argument that was never given.
    list(name, plain(tryCatch(get(name, place), error = function(condition) NULL)))
  }
  exactly <- function(code) deparse(code, control = c("keepInteger", "keepNA", "niceNames", "hexNumeric"))
  code <- lapply(sort(names(objects), method = "radix"), binding, objects)
  serialize(list(code, other_files(folder, package)), NULL, version = 2)
}

# Compiled code and data count by their bytes, and what only describes the package does not count.
other_files <- function(folder, package) {
  files <- sort(list.files(folder, recursive = TRUE), method = "radix")
  describes <- grepl("^(DESCRIPTION|INDEX|NEWS|CITATION|Meta/|help/|html/|doc/)", files)
  files <- files[!describes & !startsWith(files, paste0("R/", package, ".rd"))]
  paste(files, tools::md5sum(file.path(folder, files)))
}
