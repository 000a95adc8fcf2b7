# Which commit a source tree holds. A tree that travels without its history (an sdist, a copy on an
# offline host) carries the stamp .deps/commit: "<commit> <dirty> <digest of the sources>".

set(_rollmark_source_folders cmake examples include profiles python src)

function(_rollmark_digest source result)
  list(TRANSFORM _rollmark_source_folders PREPEND "${source}/" OUTPUT_VARIABLE patterns)
  list(TRANSFORM patterns APPEND "/*")
  file(GLOB_RECURSE files RELATIVE "${source}" ${patterns})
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
    # Neither new records nor a user's own files beside the sources change what is measured.
    set(status git -C "${source}" --no-optional-locks status --porcelain)
    execute_process(COMMAND ${status} --untracked-files=no -- . ":!results" OUTPUT_VARIABLE edited)
    execute_process(COMMAND ${status} --untracked-files=normal -- ${_rollmark_source_folders}
      OUTPUT_VARIABLE added)
    if(edited OR added)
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
