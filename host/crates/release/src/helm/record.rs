//! One stored revision: Helm's JSON, and the encoding that it is kept in.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Content, Hook, failure::TOO_LARGE_HINT, gzip};
use diagnostics::{Error, Result, causes, code};
use manifest::Values;

/// The parts of a revision that every run needs. The chart, which is most of it, is passed over.
#[derive(Deserialize)]
pub(super) struct HelmRecord {
    #[serde(default)]
    manifest: String,
    hooks: Option<Vec<StoredHook>>,
    config: Option<Values>,
    #[serde(default)]
    chart: ChartName,
    #[serde(default)]
    info: Info,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Info {
    description: String,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct ChartName {
    metadata: Value,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct StoredHook {
    name: String,
    kind: String,
    manifest: String,
    events: Option<Vec<String>>,
    delete_policies: Option<Vec<String>>,
    last_run: LastRun,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct LastRun {
    phase: String,
}

impl StoredHook {
    fn passed(&self) -> bool {
        self.last_run.phase == "Succeeded"
    }

    /// Whether its object is gone by the next run of the hook, or is a leftover that we delete.
    fn is_repeatable(&self) -> bool {
        let policies = self.delete_policies.as_deref().unwrap_or_default();
        let has = |policy: &str| policies.iter().any(|own| own == policy);
        let is_removed = match self.last_run.phase.as_str() {
            "" => true,
            "Succeeded" => has("hook-succeeded"),
            _ => has("hook-failed") || matches!(self.kind.as_str(), "Job" | "Pod"),
        };
        policies.is_empty() || has("before-hook-creation") || is_removed
    }
}

impl HelmRecord {
    /// Helm stops at the first failure, so the tests after it have not run.
    pub(super) fn failed_tests(self) -> Vec<String> {
        let failed = |hook: &StoredHook| {
            hook.last_run.phase == "Failed"
                && hook.events.iter().flatten().any(|event| event == "test")
        };
        self.hooks
            .into_iter()
            .flatten()
            .filter(failed)
            .map(|hook| hook.name)
            .collect()
    }

    pub(super) fn into_content(self) -> Content {
        let hook = |hook: StoredHook| Hook {
            repeatable: hook.is_repeatable(),
            passed: hook.passed(),
            kind: hook.kind,
            name: hook.name,
            events: hook.events.unwrap_or_default(),
            manifest: hook.manifest,
        };
        let text = |key: &str| {
            self.chart.metadata[key]
                .as_str()
                .unwrap_or_default()
                .to_owned()
        };
        Content {
            chart: text("name"),
            chart_version: text("version"),
            app_version: text("appVersion"),
            description: self.info.description,
            manifest: self.manifest,
            hooks: self.hooks.into_iter().flatten().map(hook).collect(),
            values: self.config.unwrap_or_default(),
        }
    }
}

/// Where Helm keeps revisions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    Secret,
    ConfigMap,
}

impl Driver {
    /// The driver for a value of `HELM_DRIVER`.
    pub fn parse(name: &str) -> Result<Self> {
        match name {
            "" | "secret" | "secrets" => Ok(Self::Secret),
            "configmap" | "configmaps" => Ok(Self::ConfigMap),
            _ => Err(Error::new(
                code::release::DRIVER,
                format!("HELM_DRIVER is `{name}`, which cannot be read from the cluster"),
            )
            .hint("set HELM_DRIVER to `secret` or `configmap`")),
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Secret => "secret",
            Self::ConfigMap => "configmap",
        }
    }

    /// Reads the `data.release` of a Secret or ConfigMap (Helm's pkg/storage/driver/util.go).
    pub(super) fn decode<T: DeserializeOwned>(self, data: &str) -> Result<T> {
        let mut bytes = STANDARD.decode(data).map_err(unreadable)?;
        if self == Self::Secret {
            bytes = STANDARD.decode(bytes).map_err(unreadable)?;
        }
        from_json(&gzip::decompress(bytes).map_err(unreadable)?)
    }

    /// The inverse of [`Self::decode`].
    pub(super) fn encode(self, record: &Value) -> Result<String> {
        let packed = gzip::compress(record.to_string().as_bytes(), Compression::best());
        let data = STANDARD.encode(packed.map_err(unreadable)?);
        Ok(if self == Self::Secret {
            STANDARD.encode(data)
        } else {
            data
        })
    }
}

/// Refuses a revision that does not fit a Secret or a ConfigMap, which Helm finds out only as it stores it.
pub(super) fn check_size(json: &[u8]) -> Result<()> {
    const LIMIT: usize = 1 << 20;
    if json.len() < LIMIT / 2 {
        return Ok(());
    }
    let packed = gzip::compress(json, Compression::best()).map_err(unreadable)?;
    let size = packed.len().div_ceil(3) * 4;
    if size <= LIMIT {
        return Ok(());
    }
    let message = format!(
        "the revision takes {} KiB to store, and the limit is 1024 KiB",
        size >> 10
    );
    Err(Error::new(code::release::TOO_LARGE, message).hint(TOO_LARGE_HINT))
}

/// Reads a revision's JSON, as stored or as a dry run prints it.
pub(super) fn from_json<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    // The parser's own message may quote the text, which holds secrets.
    serde_json::from_slice(json).map_err(|error| {
        let column = error.column();
        let message = format!("the revision is not Helm's JSON (at column {column})");
        Error::new(code::release::UNREADABLE, message)
    })
}

fn unreadable(error: impl std::error::Error) -> Error {
    Error::new(
        code::release::UNREADABLE,
        format!("the stored revision cannot be decoded: {}", causes(&error)),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn both_drivers_read_back_what_they_wrote() {
        let record = json!({"info": {"status": "failed"}, "a_later_field": [1]});
        for driver in [Driver::Secret, Driver::ConfigMap] {
            assert_eq!(
                driver
                    .decode::<Value>(&driver.encode(&record).unwrap())
                    .unwrap(),
                record
            );
        }
    }

    #[test]
    fn a_record_may_be_plain_json_and_leave_out_what_is_empty() {
        let content = Driver::ConfigMap
            .decode::<HelmRecord>(&STANDARD.encode("{}"))
            .unwrap()
            .into_content();
        assert!(
            content.manifest.is_empty() && content.hooks.is_empty() && content.values.is_empty()
        );
    }

    #[test]
    fn a_hook_can_run_twice_unless_a_finished_copy_stays() {
        let repeatable = |kind: &str, policies: &[&str], phase: &str| {
            let hook =
                json!({"kind": kind, "delete_policies": policies, "last_run": {"phase": phase}});
            let record: HelmRecord = serde_json::from_value(json!({"hooks": [hook]})).unwrap();
            record.into_content().hooks[0].repeatable
        };
        assert!(repeatable("Job", &[], "Succeeded"));
        assert!(repeatable("Job", &["hook-succeeded"], "Succeeded"));
        assert!(!repeatable("Job", &["hook-failed"], "Succeeded"));
        assert!(repeatable("Job", &["hook-succeeded"], "Failed"));
        assert!(!repeatable(
            "PersistentVolumeClaim",
            &["hook-succeeded"],
            "Failed"
        ));
    }
}
