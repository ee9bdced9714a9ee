//! What Tiller would refuse, pass over or fail to store, found before anything changes.

use flate2::Compression;
use prost::Message;

use super::hapi::release::Release;
use super::{convert, requirements};
use crate::{Desired, failure::TOO_LARGE_HINT, gzip, inspect::template_with_hook};
use diagnostics::{Error, Events, Result, code};
use manifest::chart::Chart;

/// What fits in a ConfigMap's 1 MiB as base64, less a margin for Go's gzip.
const STORABLE: usize = (1 << 20) / 4 * 3 - (8 << 10);

pub(super) fn check(desired: &Desired, events: &Events) -> Result<()> {
    check_format(&desired.chart, events)?;
    let has_test = |events: &str| {
        events
            .split([':', ',', '"', '\'', ' '])
            .any(|it| it == "test")
    };
    if let Some(path) = template_with_hook(&desired.chart, has_test) {
        let message = format!("{path} has the hook `test`, which Tiller drops");
        events.warn(
            Error::new(code::tiller::IGNORED, message)
                .hint("call it `test-success`, which every Helm knows"),
        );
    }
    check_size(&Release {
        chart: Some(convert::chart(desired)?),
        config: Some(convert::config(&desired.values)),
        ..Release::default()
    })
}

/// Tiller reports the install of a release that it cannot store as a success
/// (`recordRelease` in pkg/tiller/release_server.go).
pub(super) fn check_size(release: &Release) -> Result<()> {
    if release.encoded_len() <= STORABLE {
        return Ok(());
    }
    let record = release.encode_to_vec();
    let packed = |level| gzip::compress(&record, level).map_or(usize::MAX, |packed| packed.len());
    // The slow level is tried only if the fast one does not fit.
    match [Compression::fast(), Compression::best()]
        .into_iter()
        .map(packed)
        .take_while(|size| *size > STORABLE)
        .nth(1)
    {
        None => Ok(()),
        Some(size) => {
            let message = format!(
                "the release is too large for Tiller to store: {} KiB once compressed, and {} KiB fit",
                size >> 10,
                STORABLE >> 10
            );
            Err(Error::new(code::release::TOO_LARGE, message).hint(TOO_LARGE_HINT))
        }
    }
}

fn check_format(chart: &Chart, events: &Events) -> Result<()> {
    let (name, format) = (
        chart.name(),
        requirements::text(&chart.metadata()["apiVersion"]),
    );
    if !["", "v1"].contains(&format.as_str()) {
        return Err(Error::new(
            code::tiller::CHART,
            format!("`{name}` has `apiVersion: {format}`, which needs Helm 3 or later"),
        )
        .hint("use a version of the chart with `apiVersion: v1`, or `--backend helm`"));
    }
    if chart.files().keys().any(|path| path.starts_with("crds/")) {
        let message = format!("`{name}` has a crds/ folder, which Tiller does not install");
        events.warn(
            Error::new(code::tiller::IGNORED, message)
                .hint("make the CRDs templates of an earlier chart"),
        );
    }
    chart
        .subcharts()
        .iter()
        .try_for_each(|subchart| check_format(subchart, events))
}
