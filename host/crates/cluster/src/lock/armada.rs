//! Armada's own lock, which a site's old pipeline may still be taking.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tokio::time::timeout;

use crate::{ApiType, Cluster, Objects};
use diagnostics::Result;

const NAME: &str = "locks.armada.process.lock";
/// The default `lock_expiration` (Armada's `armada/conf/default.py`).
const EXPIRY: Duration = Duration::from_secs(600);

fn locks(cluster: &Cluster) -> Objects {
    let kind = ApiType {
        group: "armada.process".to_owned(),
        version: "v1".to_owned(),
        kind: "Resource".to_owned(),
        plural: "locks".to_owned(),
        namespaced: true,
    };
    cluster.objects(&kind, Some("kube-system"))
}

/// The lock, and the time that it has left. One that we may not read counts as absent.
async fn fresh(locks: &Objects) -> Option<(Value, Duration)> {
    let lock = locks.get(NAME).await.ok()??;
    let left = time_left(&lock, Timestamp::now())?;
    Some((lock, left))
}

pub(super) async fn is_held(cluster: &Cluster) -> bool {
    fresh(&locks(cluster)).await.is_some()
}

pub(super) async fn until_free(cluster: &Cluster, waiting_for: impl Fn(String)) -> Result<()> {
    let locks = locks(cluster);
    while let Some((lock, left)) = fresh(&locks).await {
        let updated = lock["data"]["lastUpdated"].as_str().unwrap_or_default();
        waiting_for(format!(
            "the lock kube-system/{NAME}, held by Armada and last renewed at {updated}"
        ));
        let changed = locks.until(NAME, |now| {
            now.is_none_or(|now| now["data"] != lock["data"])
        });
        match timeout(left, changed).await {
            Ok(changed) => changed.map_err(|error| error.context("Armada holds its lock"))?,
            Err(_expired) => break,
        }
    }
    Ok(())
}

/// Armada judges by the time in the lock, and so must we. A time in the future counts as now.
fn time_left(lock: &Value, now: Timestamp) -> Option<Duration> {
    let updated: Timestamp = lock["data"]["lastUpdated"].as_str()?.parse().ok()?;
    EXPIRY.checked_sub(now.duration_since(updated).try_into().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_lasts_ten_minutes_from_its_last_update_and_never_longer() {
        let left = |updated: &str| {
            let lock = serde_json::json!({"data": {"lastUpdated": updated}});
            time_left(&lock, "2024-01-01T12:00:00Z".parse().unwrap()).map(|left| left.as_secs())
        };
        assert_eq!(left("2024-01-01T11:59:00Z"), Some(540));
        assert_eq!(left("2024-01-01T11:49:59Z"), None);
        assert_eq!(left("2031-01-01T00:00:00Z"), Some(600));
        assert_eq!(left("yesterday"), None);
    }
}
