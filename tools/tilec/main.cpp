#include "tools/tilec/options.h"

int main(int argc, char** argv) { return tilec::cli::run_guarded(argc, argv); }
