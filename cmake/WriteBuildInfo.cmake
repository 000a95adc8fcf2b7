# Run at every build, so that records name the commit that was really compiled.
# Outside a git checkout the commit comes from .commit: "<hash>" or "<hash> dirty".
set(COMMIT "")
set(DIRTY false)
if(EXISTS "${SOURCE}/.git")
  execute_process(COMMAND git -C "${SOURCE}" rev-parse --verify --quiet HEAD
    OUTPUT_VARIABLE COMMIT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(COMMIT)
  # New records do not change what is measured.
  execute_process(
    COMMAND git -C "${SOURCE}" --no-optional-locks status --porcelain -- . ":!results"
    OUTPUT_VARIABLE changes)
  if(changes)
    set(DIRTY true)
  endif()
elseif(EXISTS "${SOURCE}/.commit")
  file(READ "${SOURCE}/.commit" stamp)
  string(REGEX MATCH "^[0-9a-f]+" COMMIT "${stamp}")
  if(stamp MATCHES "dirty")
    set(DIRTY true)
  endif()
endif()
configure_file("${SOURCE}/src/support/build_info.cpp.in" "${OUTPUT}" @ONLY)
