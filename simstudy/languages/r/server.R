# Rscript server.R FOLDER REQUESTS REPLIES PERMITS: serve a worker's calls to the functions of one file.
# It has two halves. The first wraps base functions such as `file` and `Sys.getenv`, so that the worker
# hears what a step reads and writes. The second has the `actions`, and the loop that carries them out.
#
# A message is its length and a serialised list of requests, each with a seed, an action and its details.
# A reply is its length, whether it is bare, a digest of the generator's state, its seconds, and a
# serialised list. A call with nothing to report sends just its value, "bare", which is quicker to parse.
# Only base R is used, and not through the global environment, where the user may define an `eval`.
base::local(envir = base::new.env(parent = base::baseenv()), {
  for (part in c("packages.R", "figure.R")) {
    sys.source(file.path(commandArgs(trailingOnly = TRUE)[1], part), environment())
  }
  pipes <- commandArgs(trailingOnly = TRUE)[-1]
  requests <- file(pipes[1], "rb", raw = TRUE)
  replies <- file(pipes[2], "wb", raw = TRUE)
  permits <- file(pipes[3], "rb", raw = TRUE) # a byte lets R overwrite or remove a file
  if (!l10n_info()[["UTF-8"]]) Sys.setlocale("LC_CTYPE", "C.UTF-8")
  options(keep.source = TRUE)

  # Version 2 writes compact sequences out in full.
  pack <- function(value) serialize(value, NULL, xdr = FALSE, version = 2)
  send <- function(message, drawn = NaN, seconds = 0) {
    is_bare <- identical(names(message), "value")
    bytes <- if (is_bare) message$value else pack(message)
    writeBin(c(length(bytes), is_bare, drawn, seconds), replies)
    writeBin(bytes, replies)
    flush(replies)
  }

  replace_in_base <- function(name, value) {
    unlockBinding(name, baseenv())
    assign(name, value, baseenv())
    lockBinding(name, baseenv())
  }
  for (name in c("quit", "q")) replace_in_base(name, function(...) stop("quit() was called"))

  # What a step cannot list, it does not close, as `closeAllConnections` would.
  connections <- getAllConnections
  replace_in_base("getAllConnections", function() setdiff(connections(), c(requests, replies, permits)))

  # Windows takes either slash in a path, and has drives and its own names for devices.
  is_windows <- .Platform$OS.type == "windows"
  slashed <- if (is_windows) function(paths) chartr("\\", "/", paths) else identity
  is_absolute <- function(path) {
    startsWith(path, "/") || startsWith(path, "~") || (is_windows && grepl("^[A-Za-z]:", path))
  }
  devices <- c("", "stdin", "clipboard", if (is_windows) c("nul", "nul:", "NUL", "NUL:"))

  # This process ends by a kill, so it has a temporary folder only once one is wanted.
  temporary <- tempdir
  unlink(temporary(), recursive = TRUE)
  replace_in_base("tempdir", function(check = TRUE) temporary(TRUE))

  is_loaded <- FALSE # whether the user's file has been sourced
  sourced <- temporaries <- character()
  unused <- character() # files that were emptied, and have not been read since
  noted <- new.env()
  # Tell the worker of a file or a variable, usually once. The verbs are the events in foreign.py.
  tell <- function(subject, verb) {
    # To find scratch files, the worker must hear each time of one that is emptied and then used.
    needs_permit <- verb %in% c("empties", "removes")
    is_use <- verb == "read" && subject %in% unused
    if (is.null(noted[[key <- paste(verb, subject)]]) || needs_permit || is_use) {
      send(list(file = subject, verb = verb))
    }
    noted[[key]] <- TRUE
    if (needs_permit) readBin(permits, "raw")
    if (verb == "empties") unused <<- union(unused, subject)
    if (verb == "removes" || is_use) unused <<- setdiff(unused, subject)
  }
  note_subprocess <- function(...) {
    send(list(file = "", verb = "ran"))
    unused <<- character()
  }
  opening <- function(mode) switch(substr(mode[1], 1, 1), w = "empties", a = "wrote", "read")
  unopened <- function(con) if (inherits(con, c("file", "gzfile")) && !isOpen(con)) summary(con)$description
  # Pass on the paths that may be data. A package that loads late counts by its metadata.
  note <- function(paths, verb) for (path in if (is.character(paths)) slashed(paths[!is.na(paths)])) {
    if (!nzchar(path) && verb != "sought") tempdir()
    if (path %in% devices) next
    is_package <- any(startsWith(paste0(path, "/"), paste0(slashed(c(R.home(), .libPaths())), "/")))
    is_late <- is_loaded && verb == "read" && endsWith(path, "/Meta/package.rds") &&
      file.exists(path) && !startsWith(path, paste0(slashed(.Library), "/base/"))
    is_temporary <- startsWith(path, slashed(temporary()))
    if (is_temporary && verb %in% c("empties", "removes")) temporaries <<- union(temporaries, path)
    if (is_temporary || (is_package && !is_late)) next
    if (!is_absolute(path)) path <- file.path(getwd(), path)
    if (!is_loaded && verb == "read" && grepl("[.][rR]$", path)) sourced <<- c(sourced, path)
    tell(path.expand(path), verb)
  }
  # Make each base function in `names` begin with `listener(paths, verb)`, evaluated in its own frame.
  watch <- function(names, paths, verb, listener = note) for (name in names) {
    watched <- get(name, baseenv())
    body(watched) <- bquote({
      .(listener)(.(paths), .(verb))
      .(body(watched))
    })
    replace_in_base(name, watched)
  }
  watch(c("file", "gzfile", "bzfile", "xzfile"), quote(description), bquote(.(opening)(open)))
  watch("open", bquote(.(unopened)(con)), bquote(.(opening)(c(list(...)$open, ..., "r"))))
  watch("writeLines", bquote(.(unopened)(con)), "empties")
  watch(c("system", "system2", "pipe"), NULL, "ran", note_subprocess)
  watch("file.exists", quote(c(...)), "sought")
  watch("dir.exists", quote(paths), "sought")
  watch(c("list.files", "dir"), quote(path), "listed")
  watch("Sys.glob", quote(dirname(paths)), "listed")
  watch("dir.create", quote(path), "wrote")
  watch("file.create", quote(c(...)), "empties")
  watch("file.remove", quote(c(...)), "removes")
  watch("file.rename", quote(c(from, to)), "removes")
  watch("unlink", quote(x), "removes")

  # A variable is an input if the user's own code asks for it, and has not set it before.
  set_by_study <- character()
  owned <- list()
  is_loading_a_package <- function() {
    any(vapply(seq_len(sys.nframe()), function(at) identical(sys.function(at), loadNamespace), NA))
  }
  note_variables <- function(names, verb) {
    if (!length(names)) return()
    depth <- 2 # the caller of the watched function, or else of the `lapply` that called it
    is_an_apply <- function(frame) isBaseNamespace(topenv(frame)) && exists("FUN", frame, inherits = FALSE)
    while (is_an_apply(parent.frame(depth))) depth <- depth + 1
    if (isNamespace(top <- topenv(parent.frame(depth)))) {
      if (is.null(owned[[package <- environmentName(top)]])) owned[[package]] <<- is_own(package)
      if (!owned[[package]]) return()
    } else if (is_loading_a_package()) { # whose hooks may be evaluated outside its namespace
      return()
    }
    if (verb == "set") set_by_study <<- union(set_by_study, names)
    for (name in setdiff(as.character(names), c(set_by_study, NA, ""))) tell(name, verb)
  }
  watch("Sys.getenv", quote(x), "looked up", note_variables)
  # The values are worked out first, since they may read the variable that they replace.
  watch("Sys.setenv", quote(names(list(...))), "set", note_variables)
  watch("Sys.unsetenv", quote(x), "set", note_variables)

  # The file and line of each call that has them, as "model.R:12".
  places <- function(calls) {
    spots <- Filter(Negate(is.null), lapply(calls, attr, "srcref"))
    files <- vapply(spots, function(spot) basename(attr(spot, "srcfile")$filename), "")
    paste0(files, ":", vapply(spots, `[`, 0L, 1), recycle0 = TRUE)
  }

  # An action's reply has its first warning and its first message, and the places of any error.
  signalled <- list()
  last_warning <- NULL
  remarked <- function(condition) {
    if (!is_loaded) return()
    if (is.null(signalled$remark)) signalled$remark <<- conditionMessage(condition)
    tryInvokeRestart("muffleMessage")
  }
  warned <- function(condition) {
    if (getOption("warn") >= 2) return()
    last_warning <<- condition
    if (is.null(signalled$warning)) signalled$warning <<- conditionMessage(condition)
    tryInvokeRestart("muffleWarning")
  }
  failed <- function(condition) signalled$places <<- places(sys.calls())
  # A call such as `file` gives the cause as a warning, and then only "cannot open the connection".
  explained <- function(error) {
    said <- paste(conditionMessage(error), collapse = " ")
    is_cause <- !is.null(last_warning) && said == gettext("cannot open the connection", domain = "R")
    if (is_cause) paste0(said, "; ", conditionMessage(last_warning)[1]) else said
  }

  # All the names in a function, and in those of the user's functions that it may call.
  reached <- function(name) {
    seen <- character()
    while (length(name <- setdiff(name, seen))) {
      seen <- c(seen, name)
      found <- Filter(is.function, mget(name, globalenv(), ifnotfound = list(NULL)))
      name <- unlist(lapply(found, function(definition) all.names(body(definition))))
    }
    seen
  }

  # Packages that are named anywhere load now, so that their versions are known before the run.
  absent <- character()
  load_packages <- function(path) {
    tokens <- utils::getParseData(parse(path, keep.source = TRUE, encoding = "UTF-8"))
    if (!NROW(tokens)) return()
    tokens <- tokens[tokens$terminal, ]
    words <- gsub("[\"'`]", "", tokens$text)
    after <- function(calls) which(tokens$token == "SYMBOL_FUNCTION_CALL" & words %in% calls) + 2
    loading <- after("library")
    optional <- words[after(c("require", "requireNamespace"))]
    for (at in c(which(tokens$token == "SYMBOL_PACKAGE"), loading[words[loading + 1] %in% ")"])) {
      if (!requireNamespace(words[at], quietly = TRUE) && !words[at] %in% optional) {
        absent[words[at]] <<- paste0(basename(path), ":", tokens$line1[at])
      }
    }
  }

  homes <- new.env() # copies of other files' globals
  calls <- new.env() # each function's last call, to be used again
  unpack <- function(bytes) unserialize(bytes, refhook = function(file) homes[[file]])

  is_literal <- function(code) all(all.names(code) %in% c("c", "-"))
  actions <- list(
    load = function(path) {
      suppressPackageStartupMessages({
        source(path, encoding = "UTF-8", keep.source = TRUE)
        for (script in unique(sourced)) try(load_packages(script), silent = TRUE)
      })
      loaded <- setdiff(loadedNamespaces(), c("base", "compiler"))
      versions <- vapply(loaded, function(package) as.character(getNamespaceVersion(package)), "")
      own <- sapply(Filter(is_own, loaded), installed_code, simplify = FALSE)
      is_loaded <<- TRUE
      r <- as.character(getRversion())
      list(r = r, packages = as.list(versions[versions != r]), own = own)
    },
    describe = function(name) {
      found <- get0(name, globalenv(), "function")
      if (is.null(found)) return(list(functions = as.list(utils::lsf.str(globalenv()))))
      parameters <- as.list(formals(args(found)))
      required <- vapply(parameters, identical, NA, quote(expr = ))
      list(
        parameters = as.list(names(parameters)),
        required = as.list(names(parameters)[required]),
        defaults = lapply(Filter(is_literal, parameters[!required]), eval),
        absent = as.list(absent[names(absent) %in% reached(name)])
      )
    },
    globals = function() list(value = pack(as.list(globalenv(), all.names = TRUE))),
    # Functions and formulas that were made in another file's process bring its globals along.
    adopt = function(file, packed) {
      homes[[file]] <- new.env(parent = parent.env(globalenv()))
      list2env(unpack(packed), homes[[file]])
      list()
    },
    call = function(name, arguments, packed, setups) {
      for (key in names(packed)) arguments[key] <- list(unpack(packed[[key]]))
      # A set-up's value is sent only when it changes.
      for (key in unlist(setups)) {
        if (key %in% names(arguments)) kept[key] <<- arguments[key] else arguments[key] <- kept[key]
      }
      size <- arguments[[".size"]] # which only the function for a figure is given
      arguments[[".size"]] <- NULL
      # By name, so that messages and model objects do not spell out the data.
      if (!identical(names(calls[[name]])[-1], names(arguments)) || is.null(calls[[name]])) {
        calls[[name]] <- as.call(c(as.name(name), sapply(names(arguments), as.name, simplify = FALSE)))
      }
      value <- function() eval(calls[[name]], arguments, globalenv())
      list(value = pack(if (is.null(size)) value() else figure_files(value(), size)))
    }
  )

  # The code for these kinds differs between versions of R.
  set.seed(1, "Mersenne-Twister", "Inversion", "Rejection")
  kinds <- get(".Random.seed", globalenv())[1]

  kept <- list() # the set-up values
  queue <- list() # the requests of the last message
  n_begun <- 0
  seed <- started <- NULL # of the request under way

  answer <- function(outcome) {
    # A temporary file is no input, but one that a call leaves behind may reach a later step.
    if (length(temporaries) && any(file.exists(temporaries))) send(list(file = "", verb = "left"))
    temporaries <<- character()
    state <- .GlobalEnv$.Random.seed
    drawn <- if (identical(state, seed)) NaN else sum(as.double(state))
    send(c(outcome, signalled), drawn, unclass(Sys.time()) - started)
  }
  work_through_queue <- function() while (n_begun < length(queue)) {
    request <- queue[[n_begun <<- n_begun + 1]]
    signalled <<- list()
    last_warning <<- NULL
    started <<- unclass(Sys.time())
    request$seed[1] <- kinds
    assign(".Random.seed", seed <<- request$seed, .GlobalEnv)
    outcome <- do.call(actions[[request$action]], request$details)
    answer(outcome)
  }

  # The whole message is read first, or both ends could wait for room in their pipes.
  while (length(size <- readBin(requests, "double"))) {
    queue <- unserialize(readBin(requests, "raw", size))
    n_begun <- 0
    # Handlers take longer to set up than many a call, so they serve until the next error.
    while (n_begun < length(queue)) tryCatch(
      withCallingHandlers(work_through_queue(), message = remarked, warning = warned, error = failed),
      error = function(condition) answer(list(error = explained(condition)))
    )
  }
})
