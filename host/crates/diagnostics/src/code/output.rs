//! Writing results.

codes! {
    WRITE_FAILED = "output.write-failed", Failure, "The result could not be written to stdout, most often because the disk is full. Whatever the command did in the cluster stands.";
    METRICS = "output.metrics", Failure, "The file named by `--metrics-output` could not be written. Its folder must exist and be writable. Whatever the run did in the cluster stands.";
}
