//! The run as a whole.

codes! {
    USAGE = "run.usage", Input, "The command line is wrong. See `--help`.";
    NO_SERVER = "run.no-server", Input, "The flag is for Armada's operator, which armada-run lacks, or it needs `--api`. Leave the flag out, or add `--api`.";
    NOT_ALLOWED = "run.not-allowed", Input, "A site that was posted to the server names a path or a URL that is closed to it. Whoever starts the server opens it with `--allow-path` or `--allow-url`.";
    VALUE_MISSING = "run.value-missing", Failure, "A Secret or ConfigMap that `values_from` names has no such key at the chart's turn, or a value source does not find what it reads then. Create it, or put the chart that makes it in `needs`.";
    HOOK = "run.hook", Failure, "A helmfile's `presync` or `postsync` command failed. The end of its output follows.";
    NO_NAMESPACE = "run.no-namespace", Failure, "A chart's namespace does not exist, and the chart has `create_namespace: false`.";
    VALUE_UNKNOWN = "run.value-unknown", Warning, "`validate` or `render` went on without a value that only a real run has.";
    INTERRUPTED = "run.interrupted", Failure, "A signal or the loss of the lock stopped the run. The next run finishes the work.";
    INTERNAL = "run.internal", Failure, "The machine refused something basic, such as a thread or a temporary folder, or there is a bug. The message says which.";
    PROTECTED_SKIPPED = "run.protected-skipped", Warning, "A `protected` release with `continue_processing` was left as it is, and may not be ready.";
}
