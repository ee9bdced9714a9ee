//! Waiting.

codes! {
    TIMEOUT = "wait.timeout", Failure, "The chart's timeout passed before everything was ready. The details name each object that was not, and why. The release stays deployed, and the next run waits again.";
    FAILED = "wait.failed", Failure, "An object reached a state that it cannot recover from, such as a failed Job or an invalid image name. A Job that is gone, and that no run saw complete, counts as failed; `--retry-failed-jobs` runs either kind again.";
    GAVE_UP = "wait.gave-up", Failure, "An object was stuck for longer than `wait.give_up_after` or `--give-up-after`.";
    LABELS_UNUSED = "wait.labels-unused", Warning, "`wait.labels` describe none of the release's workloads and Jobs, so all of them are waited for. Look for a typo.";
    PASSED_OVER = "wait.passed-over", Warning, "An object passes although it is not ready: a claim waits for its first consumer, or no wait names the object and it is paused, has a health warning or may not be read. Name it in `wait.resources` to wait for it.";
    HELD_BACK = "wait.held-back", Warning, "A workload's pods are up, but its update strategy keeps some at an earlier revision. Only an entry of the workload's own type in `wait.resources` waits for those.";
}
