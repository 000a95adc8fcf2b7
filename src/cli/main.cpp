#include "cli/parser.h"
#include "commands.h"

int main(int argc, char** argv) {
  return rollmark::cli::dispatch(rollmark::cli::commands(), argc, argv);
}
