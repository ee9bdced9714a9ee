//! Git LFS pointers, which stand in for files where LFS is not set up.

use diagnostics::{Error, Result, code};
use manifest::chart::Chart;

/// Refuses a chart with a pointer among its files, since Helm would render the pointer's text.
pub(super) fn refuse_pointers(chart: &Chart) -> Result<()> {
    if let Some((path, _)) = chart.files().iter().find(|(_, bytes)| is_pointer(bytes)) {
        let message = format!(
            "{}/{path} is a Git LFS pointer, and not the file",
            chart.name()
        );
        return Err(Error::new(code::source::INVALID, message).hint(
            "run `git lfs install`, and in a working copy `git lfs pull`; or list it in .helmignore",
        ));
    }
    chart
        .subcharts()
        .iter()
        .try_for_each(|it| refuse_pointers(it))
}

/// By `docs/spec.md` of git-lfs.
fn is_pointer(bytes: &[u8]) -> bool {
    bytes.len() < 1024
        && bytes.starts_with(b"version https://git-lfs.github.com/spec/v1")
        && bytes
            .split(|byte| *byte == b'\n')
            .any(|line| line.starts_with(b"oid sha256:"))
}
