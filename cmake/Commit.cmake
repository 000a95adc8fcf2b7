# Which commit a source tree holds. A tree that travels without its history (an sdist, a copy on an
# offline host) carries the stamp .deps/commit: "<commit> <dirty> <digest of the sources>".

function(_rollmark_digest source result)
  file(GLOB_RECURSE files RELATIVE "${source}" "${source}/cmake/*" "${source}/examples/*"
    "${source}/include/*" "${source}/profiles/*" "${source}/python/*" "${source}/src/*")
  list(FILTER files EXCLUDE REGEX "/\\.|/__pycache__/|~$")
  foreach(file CMakeLists.txt ${files})
    file(SHA256 "${source}/${file}" hash)
    string(APPEND listing "${hash} ${file}\n")
  endforeach()
  string(SHA256 digest "${listing}")
  set(${result} ${digest} PARENT_SCOPE)
endfunction()

# Sets COMMIT (empty if unknown) and DIRTY (true or false).
function(rollmark_read_commit source)
  set(COMMIT "")
  set(DIRTY false)
  if(EXISTS "${source}/.git")
    execute_process(COMMAND git -C "${source}" rev-parse --verify --quiet HEAD
      OUTPUT_VARIABLE COMMIT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
  if(COMMIT)
    # New records do not change what is measured.
    execute_process(
      COMMAND git -C "${source}" --no-optional-locks status --porcelain -- . ":!results"
      OUTPUT_VARIABLE changes)
    if(changes)
      set(DIRTY true)
    endif()
  elseif(EXISTS "${source}/.deps/commit")
    file(READ "${source}/.deps/commit" stamp)
    string(REGEX MATCH "^[0-9a-f]+" COMMIT "${stamp}")
    _rollmark_digest("${source}" digest)
    if(NOT stamp MATCHES " false ${digest}")
      set(DIRTY true)
    endif()
  endif()
  return(PROPAGATE COMMIT DIRTY)
endfunction()

function(rollmark_write_stamp source)
  rollmark_read_commit("${source}")
  _rollmark_digest("${source}" digest)
  file(WRITE "${source}/.deps/commit" "${COMMIT} ${DIRTY} ${digest}\n")
endfunction()
