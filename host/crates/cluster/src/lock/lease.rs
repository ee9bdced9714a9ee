//! The requests on the Lease object.
//! The leader-election crates poll, and trust the clocks of other machines; this does neither.

use std::fmt;
use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use crate::list::Filter;
use crate::transport::{JSON, found};
use crate::watcher::{Update, Watcher};
use crate::{ApiType, Cluster, Objects};
use diagnostics::code::cluster::{CONFLICT, FORBIDDEN, NOT_FOUND};
use diagnostics::{Error, Result, code};

/// How long a lease outlives its last renewal.
pub(super) const DURATION: Duration = Duration::from_secs(12);

/// One run's view of the Lease.
pub(super) struct Lease {
    leases: Objects,
    namespace: String,
    name: String,
    /// Tells this run from any other, and tells people where to find it.
    identity: String,
}

pub(super) enum Renewal {
    /// With the new resource version.
    Renewed(String),
    /// With the new holder.
    Lost(String),
}

impl fmt::Display for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Lease {
    pub fn new(cluster: &Cluster, namespace: &str, release_prefix: &str) -> Self {
        Self {
            leases: cluster.objects(&ApiType::leases(), Some(namespace)),
            namespace: namespace.to_owned(),
            name: name(release_prefix),
            identity: identity(cluster.env()),
        }
    }

    /// Takes the lease if it is still absent, or still at the version `stale`. Returns its new version.
    pub async fn claim(&self, stale: Option<String>) -> Result<Option<String>> {
        match self.write(stale.as_deref()).await {
            Ok(lease) => Ok(Some(version(&lease))),
            Err(error) if error.code == CONFLICT || error.code == NOT_FOUND && stale.is_some() => {
                Ok(None)
            }
            Err(error) => Err(self.unavailable(error)),
        }
    }

    async fn write(&self, stale: Option<&str>) -> Result<Value> {
        let spec = json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": DURATION.as_secs(),
            "acquireTime": now(),
            "renewTime": now(),
        });
        if let Some(stale) = stale {
            let patch = json!({"metadata": {"resourceVersion": stale}, "spec": spec});
            return self.leases.merge_patch(&self.name, &patch).await;
        }
        let metadata =
            json!({"name": self.name, "labels": {"app.kubernetes.io/managed-by": "armada-run"}});
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": metadata,
            "spec": spec,
        });
        self.leases.create(&lease).await
    }

    /// Waits until the lease is gone, or has expired at the version that is returned.
    pub async fn until_free(&self, waiting_for: impl Fn(String)) -> Result<Option<String>> {
        let mut watcher = Watcher::new(self.leases.clone(), Filter::named(&self.name));
        let mut lease = Value::Null;
        let mut expires = None;
        loop {
            let next = watcher.next(|item| serde_json::from_str::<Value>(item));
            let update = match expires {
                Some(expires) => timeout_at(expires, next).await,
                None => Ok(next.await),
            };
            let Ok(update) = update else {
                return Ok(Some(version(&lease)));
            };
            match update.map_err(|error| self.unavailable(error))? {
                Update::Listed(listed) => match listed.items.into_iter().next() {
                    Some(listed) => lease = listed,
                    None => return Ok(None),
                },
                Update::Changed(changed) => lease = changed,
                Update::Deleted(_) => return Ok(None),
                // While the server is away the holder cannot renew, so that time does not count.
                Update::Interrupted(_) => {
                    expires = None;
                    continue;
                }
                Update::Connected if expires.is_none() => {}
                Update::Connected | Update::Bookmark => continue,
            }
            // It is our own if we took it and the answer went missing.
            if holder(&lease).is_empty() || holder(&lease) == self.identity {
                return Ok(Some(version(&lease)));
            }
            let since = lease["spec"]["acquireTime"].as_str().unwrap_or_default();
            let since = since.get(..19).map(|time| format!(" since {time}Z"));
            let (holder, since) = (holder(&lease), since.unwrap_or_default());
            waiting_for(format!("the lock {self}, held by {holder}{since}"));
            let duration = lease["spec"]["leaseDurationSeconds"]
                .as_u64()
                .map_or(DURATION, Duration::from_secs);
            expires = Instant::now().checked_add(duration);
        }
    }

    /// Renews the lease, which nobody can have taken over before `safe_until`.
    pub async fn renew(&self, safe_until: Instant) -> Result<Renewal> {
        // With no precondition, a renewal whose answer is lost does not spoil the next.
        let patch = json!({"spec": {"renewTime": now()}});
        let lease = match found(self.leases.merge_patch(&self.name, &patch).await)? {
            Some(lease) => lease,
            None if Instant::now() < safe_until => self.write(None).await?,
            None => return Ok(Renewal::Lost("a run that has since ended".to_owned())),
        };
        Ok(match holder(&lease) {
            holder if holder == self.identity => Renewal::Renewed(version(&lease)),
            "" => Renewal::Lost("someone who freed it".to_owned()),
            holder => Renewal::Lost(holder.to_owned()),
        })
    }

    /// Deletes the lease if it is ours, in one request if it is still at `last_version`.
    pub async fn remove(&self, mut last_version: String) -> Result<()> {
        loop {
            let options = json!({"preconditions": {"resourceVersion": last_version}});
            let mut call = self.leases.call("delete", Some(&self.name))?;
            (call.method, call.body) = (Method::DELETE, Some((JSON, options.to_string().into())));
            match found(self.leases.transport.fetch(&call).await) {
                Err(error) if error.code == CONFLICT => {}
                other => return other.map(drop),
            }
            match self.leases.get(&self.name).await? {
                Some(lease) if holder(&lease) == self.identity => last_version = version(&lease),
                _ => return Ok(()),
            }
        }
    }

    fn unavailable(&self, mut error: Error) -> Error {
        let remedy = match error.code {
            FORBIDDEN => {
                "grant create, get, list, watch, patch and delete on leases.coordination.k8s.io in"
            }
            NOT_FOUND => "create the",
            _ => return error.context("cannot take the lock"),
        };
        error.code = code::lock::UNAVAILABLE;
        let hint = format!(
            "{remedy} namespace `{}`, or name another with --lock-namespace",
            self.namespace
        );
        error.context("cannot take the lock").hint(hint)
    }
}

fn holder(lease: &Value) -> &str {
    lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
}

fn version(lease: &Value) -> String {
    lease["metadata"]["resourceVersion"]
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

/// The API takes exactly six decimals.
fn now() -> String {
    format!("{:.6}", Timestamp::now())
}

/// The Lease's name. The sandbox denies plugins every Lease whose name starts as these do.
fn name(release_prefix: &str) -> String {
    let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    if release_prefix.is_empty() {
        "armada-run".to_owned()
    } else if release_prefix.len() <= 200
        && release_prefix.bytes().all(allowed)
        && !release_prefix.ends_with('-')
    {
        format!("armada-run-{release_prefix}")
    } else {
        let digest = fetch::net::sha256_hex(release_prefix.as_bytes());
        format!("armada-run.{digest:.32}")
    }
}

fn identity(env: &fetch::Env) -> String {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").ok();
    let host = host.as_deref().or(env.text("HOSTNAME"));
    let host = host.map_or("unknown-host", str::trim);
    let user = env
        .text("USER")
        .map_or(String::new(), |it| format!("{it}@"));
    // Containers share host names and process ids.
    let run =
        getrandom::u32().unwrap_or_else(|_| Timestamp::now().subsec_nanosecond().unsigned_abs());
    format!("{user}{host} (pid {}, run {run:08x})", std::process::id())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_prefix_has_a_valid_name_of_its_own() {
        assert_eq!(name("osh"), "armada-run-osh");
        let long = "a".repeat(300);
        let names = ["", "osh", "OSH", "osh-", "a.b", "a..b", "a/b", &long].map(name);
        let valid =
            regex::Regex::new(r"^armada-run([-a-z0-9]{0,201}[a-z0-9]|\.[0-9a-f]{32})?$").unwrap();
        assert!(names.iter().all(|name| valid.is_match(name)), "{names:?}");
        assert_eq!(
            std::collections::BTreeSet::from_iter(&names).len(),
            names.len()
        );
    }
}
