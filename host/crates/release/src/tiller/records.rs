//! Edits a record in Tiller's storage, for which Tiller has no call.

use base64::prelude::{BASE64_STANDARD, Engine};
use cluster::{ApiType, Cluster};
use diagnostics::{Error, Result, code};
use flate2::Compression;
use serde_json::json;

use crate::{Release, gzip};

/// The number of `manifest` in hapi's `Release`.
const MANIFEST: u32 = 5;

pub(super) async fn replace_manifest(
    cluster: &Cluster,
    namespace: &str,
    release: &Release,
    manifest: &String,
) -> Result<()> {
    let name = format!("{}.v{}", release.id.name, release.revision);
    // A Secret's data has a layer of base64 more. The encoding is in Helm 2's pkg/storage/driver/util.go.
    for (kind, layers) in [(ApiType::config_maps(), 1), (ApiType::secrets(), 2)] {
        let records = cluster.objects(&kind, Some(namespace));
        let Some(record) = records.get(&name).await? else {
            continue;
        };
        let stored = record["data"]["release"].as_str().unwrap_or_default();
        let edited = edit(stored, layers, manifest).map_err(|error| {
            Error::new(
                code::release::UNREADABLE,
                format!("{name} cannot be decoded: {error}"),
            )
        })?;
        let version = &record["metadata"]["resourceVersion"];
        let patch = json!({"metadata": {"resourceVersion": version}, "data": {"release": edited}});
        return records.merge_patch(&name, &patch).await.map(drop);
    }
    let message = format!(
        "the record {name} must be edited first, and is in no ConfigMap or Secret in `{namespace}`"
    );
    Err(Error::new(code::tiller::STORAGE, message)
        .hint("name the namespace of Tiller's storage with --tiller-namespace"))
}

fn edit(
    stored: &str,
    layers: usize,
    manifest: &String,
) -> Result<String, Box<dyn std::error::Error>> {
    let packed = (0..layers).try_fold(Vec::from(stored), |text, _| BASE64_STANDARD.decode(text))?;
    let mut record = gzip::decompress(packed)?;
    // In protobuf the last copy of a field counts, so fields that we do not know stay as they are.
    prost::encoding::string::encode(MANIFEST, manifest, &mut record);
    let text = BASE64_STANDARD.encode(gzip::compress(&record, Compression::best())?);
    Ok((1..layers).fold(text, |text, _| BASE64_STANDARD.encode(text)))
}
