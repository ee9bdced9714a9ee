//! The run as a whole.

codes! {
    USAGE = "run.usage", Input, "The command line is wrong. See `--help`.";
    NO_SERVER = "run.no-server", Input, "The flag is for Armada's operator, which armada-run lacks, or it needs `--api`. Leave the flag out, or add `--api`.";
    NOT_ALLOWED = "run.not-allowed", Input, "A manifest that was posted to the server names a path or a URL that is closed to it. Whoever starts the server opens it with `--allow-path` or `--allow-url`.";
    INTERRUPTED = "run.interrupted", Failure, "A signal or the loss of the lock stopped the run. The next run finishes the work.";
    INTERNAL = "run.internal", Failure, "The machine refused something basic, such as a thread or a temporary folder, or there is a bug. The message says which.";
    PROTECTED_SKIPPED = "run.protected-skipped", Warning, "A `protected` release with `continue_processing` was left as it is, and may not be ready.";
}
