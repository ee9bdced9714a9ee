//! Charts as trees of files.

codes! {
    NOT_FOUND = "chart.not-found", Input, "There is no `Chart.yaml` where a source's `location` and `subpath` point.";
    UNREADABLE = "chart.unreadable", Input, "A file of a chart cannot be read, is a dangling or circular link, or is not a regular file. Fix it, or list it in `.helmignore`.";
    INVALID = "chart.invalid", Input, "A chart's `Chart.yaml`, `requirements.yaml` or `.helmignore` is one that Helm would refuse, or `.helmignore` leaves no template.";
    TOO_LARGE = "chart.too-large", Input, "A chart, one of its files or an archive exceeds a limit on size, count or depth.";
    BAD_ARCHIVE = "chart.bad-archive", Input, "A file is damaged, or is not a tar archive (plain, gzip, bzip2 or xz).";
    ESCAPES = "chart.escapes", Input, "A path or link leads out of its archive or repository.";
    LIBRARY = "chart.library", Input, "A library chart is listed in a group. It can only be a dependency: as a release it would delete every object.";
    MISSING_DEPENDENCY = "chart.missing-dependency", Input, "A chart declares a dependency that is neither in its `charts/` nor in the document's `dependencies`.";
    DEPENDENCY_VERSION = "chart.dependency-version", Input, "A subchart's version is outside the range that `Chart.yaml` asks for. Run `helm dependency update`, or change one of the two.";
    COPY = "chart.copy", Failure, "A private copy of a chart or an archive could not be written. Free some space, or point `TMPDIR` elsewhere.";
}
